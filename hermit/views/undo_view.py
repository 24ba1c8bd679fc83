"""Formats the result of `hermit board.undo`."""

import shlex

from hermit.actions.undo.undo import Undone
from hermit.model.text import one_line
from hermit.system.terminal import Terminal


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
