"""What a command that changes a card says afterwards."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from hermit.tasks.cli.command import changing, print_json, print_lines

if TYPE_CHECKING:
    from hermit.model.cards.card import Entry
    from hermit.store.transaction.draft import Draft


def change_and_tell(work: Callable[["Draft"], "Entry"], json: bool) -> None:
    """Say where the card is now, and what it waits for if that needs the operator."""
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
    is_let_go = entry.status in WAITING and entry.card.log[-1].event is EventType.APPROVED
    if is_let_go and approves_elsewhere(state.board):
        told = f"An approval here does not count; approve it on {state.board.other_dispatcher}."
        lines += Terminal.current().wrap(told, "  ")
    print_lines(lines)
