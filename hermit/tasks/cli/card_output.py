"""Prints the result of a command that changes a card."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from hermit.tasks.cli.command import changing, print_json, print_lines

if TYPE_CHECKING:
    from hermit.model.cards.card import Entry
    from hermit.store.transaction.draft import Draft


def change_and_print(work: Callable[["Draft"], "Entry"], json: bool) -> None:
    """Change a card, and print where it is now and whether it waits for the operator."""
    from hermit.model.cards.events import WAITING, EventType
    from hermit.model.rules.why import approves_elsewhere
    from hermit.system.terminal import Terminal
    from hermit.views.card_view import card_json
    from hermit.views.overview import Overview

    card_id, state = changing(lambda draft: (work(draft).id, draft.state))
    entry = state.board.cards[card_id]
    if json:
        print_json(card_json(state.board, entry))
        return
    lines = [f"{entry.id} is in {entry.status}/"]
    why = Overview(state).why(card_id)
    if entry.status in WAITING and (why.needs_operator or why.code in ("no_watcher", "paused")):
        terminal = Terminal.current()
        lines += [*terminal.wrap(why.cause, "  "), *terminal.fix(why.fix, "  ")]
    is_just_approved = entry.status in WAITING and entry.card.log[-1].event is EventType.APPROVED
    if is_just_approved and approves_elsewhere(state.board):
        warning = f"An approval here does not count; approve it on {state.board.other_dispatcher}."
        lines += Terminal.current().wrap(warning, "  ")
    print_lines(lines)
