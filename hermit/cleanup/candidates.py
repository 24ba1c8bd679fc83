"""What the rules of a cleanup share: their verdict on one thing, and safe ways to remove it."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hermit.model.cards.branches import slug_of
from hermit.model.cards.card import Entry
from hermit.model.errors import Refusal
from hermit.store.home import Home
from hermit.store.local import attached_sessions
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.transaction import home_lock
from hermit.system.folders import remove_folder, walk_files

UNOWNED = "no readable card owns it"
IN_USE = "it is in use"
_SET_ASIDE = "removing-"


class Verdict(Enum):
    """What a cleanup does with one thing."""

    REMOVE = auto()  # it is saved elsewhere, or can be made again
    ANNOUNCE = auto()  # it cannot be made again, so it goes only after a notice has named it
    KEEP = auto()


class Candidate(NamedTuple):
    """A folder or a branch that a rule has examined."""

    kind: str  # `workspace`, `worktree`, `branch`, `log`, `cache` or `folder`
    path: str  # of a branch, its name
    verdict: Verdict
    reason: str
    remove: Callable[[], None] = lambda: None  # raises `Refusal` or `OSError` if it must stay
    stamp: str = ""  # differs once it holds something else, which must be announced again
    files: tuple[str, ...] = ()  # of a worktree, those that would be lost with it

    @property
    def name(self) -> str:
        """Return the last part of the path, under which `hermit home.keep` marks it."""
        return os.path.basename(self.path)

    def size(self) -> int:
        """Return the number of bytes in its files."""
        return 0 if self.kind == "branch" else size_of(Path(self.path))


def size_of(folder: Path) -> int:
    """Return the number of bytes in a folder's files."""
    total = 0
    for file in walk_files(folder):
        with suppress(OSError):
            total += file.stat(follow_symlinks=False).st_size
    return total


def folders_in(parent: Path) -> list[Path]:
    """Return the folders in a folder, without links to folders."""
    return sorted(each for each in parent.glob("*") if each.is_dir() and not each.is_symlink())


def cards_by_slug(state: HomeState, slugs: Iterable[str]) -> dict[str, Entry]:
    """Return the cards on the board by their slugs, with the archived ones that have these."""
    state.cards.load(slugs)
    return {slug_of(each): each for each in state.board.cards.values()}


def require_unmoved(home: Home, card_path: str) -> None:
    """Refuse if a finished card has left its folder since the board was read."""
    if not (home.root / card_path).exists():
        raise Refusal("its card has just moved")


def is_in_place(home: Home, folder: Path) -> bool:
    """Return whether a folder exists in the state directory, with no link on the way to it."""
    place = home.outside.resolve() / folder.relative_to(home.outside)
    return folder.is_dir() and folder.resolve() == place


def remove_unless_used(home: Home, folder: Path, is_using: Callable[[Path], bool]) -> None:
    """Remove a folder, unless `is_using` is true of the workspace of a session that runs now.

    No session starts while the home's lock is held. It is held only to rename the folder, since
    removing one can take a minute.
    """
    with home_lock(home):
        sessions = filter(None, (run.session() for run in home.runs.all()))
        workspaces = [*(each.workspace for each in sessions), *attached_sessions.directories(home)]
        if any(is_using(Path(each).resolve()) for each in workspaces if each):
            raise Refusal(IN_USE)
        if not is_in_place(home, folder):
            raise Refusal("it has just changed")
        aside = folder.rename(home.outside / f"{_SET_ASIDE}{os.urandom(6).hex()}")
    remove_folder(aside)


def half_removed(home: Home) -> Iterator[Candidate]:
    """Yield the folders that an earlier cleanup renamed, and did not finish removing."""
    for folder in folders_in(home.outside):
        if re.fullmatch(f"{_SET_ASIDE}[0-9a-f]{{12}}", folder.name):
            reason, remove = "its removal was cut short", partial(remove_folder, folder)
            yield Candidate("folder", str(folder), Verdict.REMOVE, reason, remove)
