"""The `Pack` object, which every command of a pack receives as its first argument."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from json import dumps
from pathlib import Path
from typing import Any, TypeVar

from hermit.actions.cards import cards, holds
from hermit.actions.commands import change
from hermit.knowledge import pages
from hermit.model.cards.card import SCRATCH, Card, Entry
from hermit.model.cards.events import FINISHED, OPERATOR, WATCHER, EventType, Status
from hermit.model.errors import Refusal, Unreadable
from hermit.model.notice import Notice, Topic
from hermit.model.secrets.redaction import Redactor
from hermit.model.secrets.screening import screen
from hermit.model.secrets.secret_values import named_secrets
from hermit.model.settings.profile import SHELL_PROFILE
from hermit.model.text import head, one_line, printable, quoted
from hermit.store.home import Home
from hermit.store.layout import PACKS, SECRETS
from hermit.store.local import outbox
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.secrets.secrets_file import save_secret
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import clock, read_home
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.tree import load
from hermit.system.locks import locked
from hermit.system.programs import python_command
from hermit.workers.environment import read_secrets

R = TypeVar("R")

_MOST_ASKING = 10  # cards of one pack that wait for approval


class Pack:
    """A pack's access to its home: settings, secrets, storage, notices and approvals."""

    def __init__(self, name: str, home: Home, command_line: str, session_id: str | None) -> None:
        self.name, self._home = name, home
        self._command_line, self._session_id = command_line, session_id

    @property
    def home(self) -> Path:
        return self._home.root

    @property
    def folder(self) -> Path:
        """Return the pack's installed folder in the home. What is written here is committed."""
        return self.home / PACKS / self.name

    @property
    def data(self) -> Path:
        """Return a private folder for the pack on this machine, outside git, creating it first."""
        folder = self._home.outside / "packs" / self.name
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    @property
    def card(self) -> str | None:
        """Return the id of the card whose worker ran this command.

        It is None when the operator, a precheck or a watch ran it.
        """
        with self._read_state() as state:
            caller = self._caller(state)
        return caller.id if caller else None

    def settings(self, record: type[R], file: str = "settings.yaml") -> R:
        """Read a YAML file of the pack's folder into `record`, a dataclass of `key` fields.

        The file is read as tolerantly as a card. A missing file counts as empty.
        """
        path = self.folder / file
        try:
            return read_record(record, load(path.read_bytes() if path.exists() else b""), None)
        except Unreadable as error:
            raise Refusal(f"{path.relative_to(self.home)}:{error.line}: {error}") from None

    def secret(self, name: str, default: str | None = None) -> str:
        """Return a value of state/secrets.env, or `default`. With neither, raise `Refusal`."""
        value = read_secrets(self._home)[0].get(name) or default
        if value is None:
            raise Refusal(f"{name} is not set; add it to {SECRETS}")
        return value

    def save_secret(self, name: str, value: str) -> None:
        """Save a token in state/secrets.env, or raise `Refusal` if it would need quoting."""
        if not (name.isidentifier() and value.isprintable() and {*" \"'#\\"}.isdisjoint(value)):
            raise Refusal(f"the new value of {name} is not a plain token, and was not saved")
        save_secret(self._home, name, value)

    def clean(self, text: str) -> str:
        """Return the text without the home's secrets, well-known kinds of key, or escape codes."""
        return Redactor(self._secrets()).clean(printable(text))

    def _secrets(self) -> list[str]:
        secrets = read_secrets(self._home)[0]
        return [*secrets.values(), *named_secrets(secrets.items())]

    def as_data(self, text: str) -> str:
        """Make untrusted text fit to show to an agent.

        It is cleaned and quoted, and lines that read like instructions are marked.
        """
        return screen(quoted(self.clean(text)), only_quoted=True).text

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Hold the pack's lock for the block, waiting up to two minutes for another command."""
        busy = Refusal(f"another command of {self.name} is still running; try again")
        with locked(
            self.data / "lock", 120.0, busy=busy, waiting_for=f"another command of {self.name}"
        ):
            yield

    def hermit(self, *words: str) -> Any:
        """Run a `hermit` command with `--json`, as the operator, and return its parsed output."""
        done = subprocess.run(
            [*python_command("hermit.__main__"), *words, "--json"],
            env=os.environ | {"HERMIT_HOME": str(self.home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            raise Refusal(done.stderr.decode(errors="replace").strip().removeprefix("hermit: "))
        return json.loads(done.stdout)

    def notify(self, text: str, key: str) -> None:
        """Send the operator a notice. A second notice with the same `key` is dropped."""
        cleaned, key = self.clean(text), f"pack {self.name} {key}"
        outbox.post(self._home, Notice(at=clock(), topic=Topic.RESULT, text=cleaned, key=key))

    def write_note(self, title: str, text: str, *tags: str) -> str:
        """Keep a raw note in the home's knowledge, and return its path."""
        card = self.card or self.name

        def write(draft: Draft) -> str:
            return pages.write_note(draft, title, text, tags, by=WATCHER, card=card)

        return change(self._home, write)

    def is_approved(
        self, title: str, details: str = "", *, ask_operator: bool = False, json: bool = False
    ) -> bool:
        """Return whether the operator has approved this exact command line, and ask them if not.

        Asking creates a card that waits for approval, and prints that. Approving the card runs the
        same command again, once. A command that the operator ran needs no approval unless
        `ask_operator` is set, as when they must see `details` first.
        """
        if self._session_id is None and not ask_operator:
            return True
        with self._read_state() as state:
            caller = self._caller(state)
        if caller and self._is_the_approved_call(caller):
            return True
        asked = change(self._home, lambda draft: self._ask(draft, title, details))
        if json:
            print(dumps({"awaits_approval": asked.id}))
        else:
            print(f"Not done yet: it waits for the operator's approval, as the card {asked.id}.")
        return False

    def _is_the_approved_call(self, entry: Entry) -> bool:
        card = entry.card
        approvals = (
            each for each in card.log if each.event is EventType.APPROVED and each.by == OPERATOR
        )
        is_approved = any(each.digest == card.powers_digest for each in approvals)
        return is_approved and card.run == self._command_line

    def _ask(self, draft: Draft, title: str, details: str) -> Entry:
        """Return the card that asks for approval of this command line, creating it if needed."""
        if self.clean(self._command_line) != self._command_line:
            raise Refusal("the call holds a secret or a control character, and would be committed")
        source = f"pack:{self.name}"
        caller = self._caller(draft.state)
        own = (e for e in draft.board.cards.values() if e.source == source and e is not caller)
        waiting = [each for each in own if each.status not in FINISHED and not each.has_failed]
        if same := next((each for each in waiting if each.card.run == self._command_line), None):
            return same
        if len(waiting) >= _MOST_ASKING:
            raise Refusal(f"{len(waiting)} calls of {self.name} wait for approval; wait for those")
        card = Card(
            title=one_line(self.clean(title), 200),
            body=head(self.clean(details), 100_000) or None,
            assignee=SHELL_PROFILE,
            run=self._command_line,
            workspace=SCRATCH,
        )
        # After a failure nobody knows whether it was done, so it is not tried again by itself.
        entry = cards.create(draft, replace(card, failure_limit=1), Status.TRIAGE, WATCHER, source)
        return holds.hold(draft, entry, f"{caller.id if caller else self.name} asks to run this")

    def _caller(self, state: HomeState) -> Entry | None:
        """Return the card whose worker ran this command, or None if no worker did."""
        if self._session_id is None:
            return None
        session = state.board.live.get(self._session_id)
        entry = state.board.card_of(session) if session else None
        if entry is None or entry.session != self._session_id:
            raise Refusal("your card is not running under this session now")
        return entry

    @contextmanager
    def _read_state(self) -> Iterator[HomeState]:
        with Index(self._home) as index:
            yield read_home(index)
