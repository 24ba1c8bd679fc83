"""A real session whose worker only waits, so that a test can run commands as that worker."""

import os
from pathlib import Path
from unittest.mock import patch

from tests.support.rig import wait_for

_SCRIPT = """
cat > "$HOME/$HERMIT_SESSION.brief"
echo "$HERMIT_SOCKET" > "$HOME/$HERMIT_SESSION.new"
mv "$HOME/$HERMIT_SESSION.new" "$HOME/$HERMIT_SESSION.socket"
until [ -e "$HOME/$HERMIT_SESSION.exit" ]; do sleep 0.05; done
"""


def waiting_profile(home, name="bot", **fields):
    home.script_profile(name, _SCRIPT, **fields)


class Held:
    def __init__(self, home, card):
        home.step()
        self.home, self.card = home, card
        self.session = home.json("card.runs", card)[-1]["id"]
        wait_for(self._file("socket").exists, "the worker")
        self.socket = self._file("socket").read_text().strip()
        self.brief = self._file("brief").read_bytes().decode()

    @classmethod
    def start(cls, home, card="x", assignee="bot", **fields):
        home.card(card, assignee=assignee, **fields)
        return cls(home, card)

    def _file(self, suffix):
        return Path.home() / f"{self.session}.{suffix}"

    def _inside(self):
        return patch.dict(os.environ, HERMIT_SESSION=self.session, HERMIT_SOCKET=self.socket)

    def run(self, *arguments):
        with self._inside():
            return self.home.run(*arguments).strip()

    def json(self, *arguments):
        with self._inside():
            return self.home.json(*arguments)

    def refusal(self, *arguments):
        with self._inside():
            return self.home.refusal(*arguments)

    def exit(self):
        """Let the worker exit 0, and return its collected session."""
        self._file("exit").touch()
        wait_for(lambda: self.home.json("session.show", self.session)["outcome"], "the outcome")
        self.home.step()
        return self.home.json("session.show", self.session)
