"""Finds the cards that one `mv` or one `rm` changed, so that they share one commit and one undo."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from hermit.store.scan.files import File

T = TypeVar("T")

# Changes with no longer a pause between them than this, in seconds, count as made together.
_LONGEST_PAUSE = 0.5


def made_together(changes: Iterable[T], time_of: Callable[[T], float]) -> list[list[T]]:
    """Return each group of two or more changes that were made in quick succession."""
    groups: list[list[T]] = []
    for change in sorted(changes, key=time_of):
        if groups and time_of(change) - time_of(groups[-1][-1]) <= _LONGEST_PAUSE:
            groups[-1].append(change)
        else:
            groups.append([change])
    return [group for group in groups if len(group) > 1]


def moved_together(files: Iterable[File]) -> Iterator[list[File]]:
    """Yield each group of two or more moved files that reached one folder in quick succession.

    A rename sets a file's change time, so this also holds for moves made while no watcher ran.
    Rolling a transaction back sets that time too, so a crash can split one move into two groups.
    """
    by_folder: dict[str, list[File]] = defaultdict(list)
    for file in files:
        by_folder[file.path.rpartition("/")[0]].append(file)
    for arrived in by_folder.values():
        yield from made_together(arrived, lambda file: file.placed_at)
