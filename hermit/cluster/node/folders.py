"""Manages a session's folders on a node, and translates the home's paths to the node's."""

import os
import re
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from platformdirs import user_state_path

from hermit.model.sessions.launch import Launch
from hermit.store.layout import SKILLS
from hermit.supervisor.run_folder import Run
from hermit.system.folders import remove_folder

_KEPT_FOR = 7 * 24 * 3600.0


class Folders:
    """The folders of one session on a node: copies of its workspace and of parts of the home.

    A workspace gets the same path in every session, since an agent's conversation remembers it.
    """

    def __init__(self, launch: Launch, top: str) -> None:
        assert launch.remote
        self.outside = user_state_path("hermit") / f"node-{launch.remote.home_name}"
        digest = sha256(os.fsencode(launch.workspace)).hexdigest()[:10]
        self.work = self.outside / "copies" / f"{Path(top).name[:40].lstrip('.')}-{digest}"
        self.run = Run(folder=self.outside / "sessions" / launch.session.id)
        self.home = self.run.folder / "home"
        self.skills = self.home / SKILLS
        self._holder = self.work.with_name(f".{self.work.name}")  # names the session that uses it
        self._names = {launch.remote.home: str(self.home), top: str(self.work)}
        longest_first = sorted(self._names, key=len, reverse=True)
        known = "|".join(map(re.escape, longest_first))
        self._named = re.compile(rf"(?:(?<![\w./-])|(?<=\\n))(?:{known})(?![\w-]|\.\w)")

    def make(self) -> None:
        """Create the folders. A workspace that a lost session left is set aside for a week."""
        self.outside.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.skills.mkdir(parents=True)
        if self.work.exists():  # its session was lost, so this may be all there is of its work
            self.work.rename(f"{self.work}.lost-{os.urandom(3).hex()}")
            with suppress(FileNotFoundError):
                if lost_session := self._holder.read_text():
                    _remove(self.run.folder.with_name(lost_session))
        for lost in self.work.parent.glob("*.lost-*"):
            with suppress(FileNotFoundError):
                if lost.lstat().st_ctime < time.time() - _KEPT_FOR:
                    _remove(lost)
        self.work.mkdir(parents=True)
        self._holder.write_text(self.run.id)

    def translated(self, text: str) -> str:
        """Return the text with the paths of the home and the workspace replaced by the node's."""
        return self._named.sub(lambda found: self._names[found[0]], text)

    def remove_work(self) -> None:
        """Remove the copy of the workspace, unless a later session has taken it over."""
        with suppress(OSError):
            if self._holder.read_text() == self.run.id:
                _remove(self.work)
                self._holder.unlink()

    def remove_session(self) -> None:
        _remove(self.run.folder)


def _remove(folder: Path) -> None:
    """Rename a folder and then remove it, since the next session may make its path again."""
    with suppress(OSError):
        remove_folder(folder.rename(folder.with_name(f".removed-{os.urandom(6).hex()}")))
