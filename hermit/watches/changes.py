"""The changes that a watch has seen, as lines of text in a bounded space."""

from collections import Counter
from collections.abc import Mapping, Sequence

from hermit.model.fields.field_types import Integer, MapOf, key
from hermit.model.fields.records import record
from hermit.model.text import counted

LONGEST_LINE = 500


@record
class LineCounts:
    lines: dict[str, int] = key(MapOf(Integer()), "Each with its count, the latest last.", {})
    left_out: int = key(Integer(), "How many more there was no room for.", 0)

    @property
    def total(self) -> int:
        return sum(self.lines.values()) + self.left_out

    def plus(self, other: "LineCounts", room: int) -> "LineCounts":
        """The middle gives way: the first lines tell of the cause, the last of how it stands."""
        lines = dict(self.lines)
        for line, count in other.lines.items():
            lines[line] = lines.pop(line, 0) + count
        middle = list(lines)[room // 2 : -(room // 2)]
        dropped = sum(lines.pop(line) for line in middle)
        return LineCounts(lines=lines, left_out=self.left_out + other.left_out + dropped)

    def text(self) -> str:
        rows = [line if n == 1 else f"{line}  [{n:,} times]" for line, n in self.lines.items()]
        if self.left_out:
            rows.insert(len(rows) // 2, f"[{counted(self.left_out, 'more line')} left out]")
        return "\n".join(rows)


def output_changes(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """By counting, since a true diff of a long output would hold up the watcher."""
    gone, new = Counter(before) - Counter(after), Counter(after) - Counter(before)
    if not (gone or new):
        return [] if before == after else ["the same lines, in another order"]
    return [*(f"- {line}" for line in gone.elements()), *(f"+ {line}" for line in new.elements())]


def file_changes(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """Each line given is a file's stamp, a space and its path."""
    old, new = _stamps(before), _stamps(after)
    changes = [f"deleted {path}" for path in old if path not in new]
    for path, stamp in new.items():
        if old.get(path) != stamp:
            changes.append(f"{'changed' if path in old else 'created'} {path}")
    return changes


def _stamps(lines: Sequence[str]) -> Mapping[str, str]:
    return {path: stamp for stamp, _, path in (line.partition(" ") for line in lines)}
