"""Formats the result of `hermit board.gc`."""

from collections.abc import Sized

from hermit.cleanup.run import Cleanup, Leftover
from hermit.model.text import byte_size, counted, one_line

_MOST = 20


def cleanup_lines(cleanup: Cleanup) -> list[str]:
    """Return what `hermit board.gc` removed or would remove, and what it kept."""
    removed, kept = cleanup.removed, sorted(cleanup.kept, key=lambda each: -each.bytes)
    if removed:
        kinds = [each.kind for each in removed]
        what = " and ".join(counted(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))
        verb = "Would remove" if cleanup.dry_run else "Removed"
        lines = [f"{verb} {what}, {byte_size(sum(each.bytes for each in removed))}:"]
        for each in removed[:_MOST]:
            lines += [f"  {one_line(each.path)}", *_files(each)]
        lines += _rest(removed)
    else:
        lines = ["Nothing to remove."]
    if kept:
        lines += ["", "Kept, for you to look at:"]
    for each in kept[:_MOST]:
        size = "a branch" if each.kind == "branch" else byte_size(each.bytes)
        lines += [f"  {one_line(each.path)}", f"    {size}; {one_line(each.reason)}", *_files(each)]
    lines += _rest(kept)
    if cleanup.packed:
        lines += ["", "Would pack the repository." if cleanup.dry_run else "Packed the repository."]
    return lines


def _files(leftover: Leftover) -> list[str]:
    names = [f"  {one_line(name)}" for name in leftover.files[:_MOST]]
    return [f"    {line}" for line in (*names, *_rest(leftover.files))]


def _rest(listed: Sized) -> list[str]:
    return [f"  … {len(listed) - _MOST:,} more; --json lists all"] * (len(listed) > _MOST)
