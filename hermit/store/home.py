"""Finds a home, and the folders that belong to it."""

import os
from functools import cached_property
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING

from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.home_names import NESTED_NAMES
from hermit.model.sessions.transcript import TRANSCRIPT_FILE
from hermit.store.git.git import Git
from hermit.store.home_version import require_known
from hermit.store.local import known_homes
from hermit.store.local.identity import Identity, identity_of, private_folder
from hermit.store.scan.lost_folders import is_home, refuse_if_state_is_lost

if TYPE_CHECKING:
    from hermit.supervisor.run_folder import Runs


@record
class Home:
    """A home's folder and its git repository."""

    root: Path
    git: Git

    @classmethod
    def at(cls, root: Path) -> "Home":
        """Return the home in this folder, which must be in a git repository."""
        root = root.resolve()
        return cls(root=root, git=Git.discover(root))

    @cached_property
    def private(self) -> Path:
        """Return the folder in `.git` for locks, the journal and caches, safe from `git clean`."""
        folder = private_folder(self.git)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @cached_property
    def runs(self) -> "Runs":
        """Return the run folders, through which Hermit reaches the supervisors of sessions."""
        from hermit.supervisor.run_folder import (
            Runs,  # slow to import, and recall has no use for it
        )

        _ = self.identity  # which drops the runs that a copy has of its original
        return Runs(self.private)

    @cached_property
    def identity(self) -> Identity:
        """Return the record of which clone this home is."""
        return identity_of(self.root, self.private)

    @property
    def clone_id(self) -> str:
        """Return the id that tells this clone from others. A move keeps it, and a copy does not."""
        return self.identity.id

    def require_same_clone(self) -> None:
        """Refuse to go on if the home has been found to be a copy since it was opened."""
        if identity_of(self.root, self.private).id != self.clone_id:
            cause = f"{self.root} was restored from a backup, or is a copy"
            raise Refusal(f"{cause}; see `hermit board.show`")

    @cached_property
    def outside(self) -> Path:
        """Return the state directory, which holds workspaces and logs.

        It is outside every work tree, and never moves.
        """
        folder = self.identity.outside_folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Every watcher asks for this, so a home that was cloned or moved is listed too.
        known_homes.remember(self.root)
        return folder

    def session_folder(self, session_id: str) -> Path:
        """Return the folder that holds a session's brief, output and transcript."""
        return self.outside / "sessions" / session_id

    def session_log(self, session_id: str) -> Path:
        """Return the file that holds a session's output."""
        return self.session_folder(session_id) / "output.log"

    def session_transcript(self, session_id: str) -> Path:
        """Return the file that holds the steps of an agent's session."""
        return self.session_folder(session_id) / TRANSCRIPT_FILE


def home_in(folder: Path) -> Path | None:
    """Return the folder itself if it is a home, or else the home that is nested in it, if any."""
    return next(filter(is_home, _places_in(folder)), None)


def existing_home_in(folder: Path) -> Path | None:
    """Return what `home_in` does, but refuse a home that has lost its `state/`."""
    if (root := home_in(folder)) is None:
        for place in _places_in(folder):
            refuse_if_state_is_lost(place)
    return root


def _places_in(folder: Path) -> list[Path]:
    return [folder, *(folder / name for name in NESTED_NAMES)]


def find_root() -> Path:
    """Return the folder of the home that `HERMIT_HOME` names, or that is in or above this one."""
    if named := os.environ.get("HERMIT_HOME"):
        if root := existing_home_in(Path(expanduser(named))):
            return root
        raise Refusal(f"HERMIT_HOME is {named}, which is not a home; `hermit hatch` makes one")
    here = Path.cwd()
    for folder in (here, *here.parents):
        if root := existing_home_in(folder):
            return root
    raise Refusal(f"there is no home in or above {here}; run `hermit hatch`, or set HERMIT_HOME")


def find_home() -> Home:
    """Open the home that `find_root` finds, and refuse one that a newer Hermit has written."""
    root = find_root()
    require_known(root)
    return Home.at(root)
