"""Reviewing a card's work, and landing it."""

from invoke.context import Context

from hermit.tasks.command import command
from hermit.tasks.telling import change_and_tell


@command()
def approve(c: Context, id: str, json: bool = False) -> None:
    """Accept a card in review/, or let one that a worker created run."""
    from hermit.actions import moves

    change_and_tell(lambda draft: moves.approve(draft, id), json)
