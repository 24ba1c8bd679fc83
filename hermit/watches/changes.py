"""Describes the changes that a watch has seen as lines of text, and limits how many are kept."""

from collections import Counter
from collections.abc import Mapping, Sequence

from hermit.model.fields.field_types import Integer, MapOf, key
from hermit.model.fields.records import record
from hermit.model.text import counted

LONGEST_LINE = 500


@record
class LineCounts:
    """A limited number of distinct lines of text, each with how often it occurred."""

    lines: dict[str, int] = key(MapOf(Integer()), "Each with its count, the latest last.", {})
    left_out: int = key(Integer(), "How many more there was no room for.", 0)

    @property
    def total(self) -> int:
        return sum(self.lines.values()) + self.left_out

    def plus(self, other: "LineCounts", limit: int) -> "LineCounts":
        """Return the sum of both counts, with about `limit` distinct lines at most.

        Lines are dropped from the middle, because the first lines show the cause and the last lines
        show the current state.
        """
        lines = dict(self.lines)
        for line, count in other.lines.items():
            lines[line] = lines.pop(line, 0) + count
        middle = list(lines)[limit // 2 : -(limit // 2)]
        dropped = sum(lines.pop(line) for line in middle)
        return LineCounts(lines=lines, left_out=self.left_out + other.left_out + dropped)

    def text(self) -> str:
        """Return the lines as text, with their counts and the number that were left out."""
        rows = [line if n == 1 else f"{line}  [{n:,} times]" for line, n in self.lines.items()]
        if self.left_out:
            rows.insert(len(rows) // 2, f"[{counted(self.left_out, 'more line')} left out]")
        return "\n".join(rows)


def output_changes(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """Return the lines that an output lost, marked `-`, and those it gained, marked `+`.

    The lines are only counted, since a true diff of a long output would hold up the watcher.
    """
    gone, new = Counter(before) - Counter(after), Counter(after) - Counter(before)
    if not (gone or new):
        return [] if before == after else ["the same lines, in another order"]
    return [*(f"- {line}" for line in gone.elements()), *(f"+ {line}" for line in new.elements())]


def file_changes(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """Return a line for each file that was created, changed or deleted between two scans.

    Each line of a scan is a file's size and modification time, then a space and its path.
    """
    old, new = _stamps(before), _stamps(after)
    changes = [f"deleted {path}" for path in old if path not in new]
    for path, stamp in new.items():
        if old.get(path) != stamp:
            changes.append(f"{'changed' if path in old else 'created'} {path}")
    return changes


def _stamps(lines: Sequence[str]) -> Mapping[str, str]:
    return {path: stamp for stamp, _, path in (line.partition(" ") for line in lines)}
