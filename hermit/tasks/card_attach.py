"""Keeping a file with a card."""

from typing import TYPE_CHECKING

from invoke.context import Context

from hermit.tasks.command import command, print_lines
from hermit.tasks.telling import change_and_tell

if TYPE_CHECKING:
    from hermit.model.card import Entry
    from hermit.store.draft import Draft


@command(file="A file of up to 25 MB. A copy is committed.")
def attach(c: Context, id: str, file: str, json: bool = False) -> None:
    """Keep a file with a card, for its workers to read."""
    from hermit.actions import attachments, intake
    from hermit.actions.commands import require_operator
    from hermit.model.events import OPERATOR
    from hermit.store.home import find_home
    from hermit.store.index import Index
    from hermit.store.transaction import look

    require_operator()
    with Index(find_home()) as index:
        attachment = attachments.read_for_operator(look(index), file)
    path = ""

    def work(draft: "Draft") -> "Entry":
        nonlocal path
        entry, path = attachments.attach(draft, intake.take_card(draft, id), attachment, OPERATOR)
        return entry

    change_and_tell(work, json)
    if not json:
        print_lines([f"Attached as {path}"])
