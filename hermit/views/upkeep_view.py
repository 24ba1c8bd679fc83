"""Formats the results of `hermit board.undo` and `hermit board.gc`."""

import shlex

from hermit.actions.cleanup import Cleanup
from hermit.actions.undo.undo import Undone
from hermit.model.text import counted, one_line
from hermit.system.terminal import Terminal

_MOST = 20


def size(count: float) -> str:
    """Return a number of bytes in a readable unit, such as `12 MB`."""
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:,.1f} GB"


def undone_lines(undone: Undone, terminal: Terminal) -> list[str]:
    """Return which commit was undone, and what became of each card and file."""
    lines = terminal.wrap(f"Undid {undone.commit[:7]}: {undone.subject}")
    for card_id, status in undone.cards.items():
        if status is None:
            lines.append(f"  {card_id} is removed; git still has it")
        elif card_id in undone.held:
            lines.append(f"  {card_id} is in {status}/, since an undo starts nothing")
            lines.append(f"    → hermit card.move {shlex.quote(card_id)} todo")
        else:
            lines.append(f"  {card_id} is in {status}/")
    return lines + [f"  {one_line(path)} is as it was" for path in undone.files]


def cleanup_lines(cleanup: Cleanup) -> list[str]:
    """Return what `hermit board.gc` removed or would remove, and what it kept."""
    removed, kept = cleanup.removed, cleanup.kept
    if removed:
        kinds = [each.kind for each in removed]
        what = " and ".join(counted(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))
        verb = "Would remove" if cleanup.dry_run else "Removed"
        lines = [f"{verb} {what}, {size(sum(each.bytes for each in removed))}:"]
        lines += [f"  {one_line(each.path)}" for each in removed[:_MOST]]
        lines += [f"  … {len(removed) - _MOST:,} more; --json lists all"] * (len(removed) > _MOST)
    else:
        lines = ["Nothing to remove."]
    if kept:
        lines += ["", "Kept, for you to look at and remove:"]
    for each in kept:
        lines += [f"  {one_line(each.path)}", f"    {size(each.bytes)}; {one_line(each.reason)}"]
    if cleanup.packed:
        lines += ["", "Would pack the repository." if cleanup.dry_run else "Packed the repository."]
    return lines
