"""Runs a command that changes one card or a selection of cards, and prints the result."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from hermit.tasks.cli.command import changing, print_json, print_lines

if TYPE_CHECKING:
    from hermit.actions.cards.selection import CardAction
    from hermit.model.cards.card import Entry
    from hermit.store.scan.home_state import HomeState
    from hermit.store.transaction.draft import Draft

SELECTION_HELP = "A card, or several: a,b,c, tag:NAME or status:FOLDER."


def change_and_print(work: Callable[["Draft"], "Entry"], json: bool) -> None:
    """Change a card, and print where it is now and whether it waits for the operator."""
    card_id, state = changing(lambda draft: (work(draft).id, draft.state))
    _print_card(state, card_id, json)


def change_cards_and_print(
    typed: str, action: "CardAction", json: bool, dry_run: bool, *, is_reply: bool = False
) -> None:
    """Apply an action to the card or the selection that `typed` names, and print the result.

    A selection is one commit, and its JSON is a list. Set `is_reply` if the action answers a card's
    question, since an answer can grant a permission.
    """
    from hermit.actions.cards import selection
    from hermit.views.card_view import card_json

    def guarded(draft: "Draft", card_id: str) -> "Entry":
        if is_reply and (dry_run or selection.is_selection(draft.state, typed)):
            selection.refuse_if_asking_permission(draft, card_id)
        return action(draft, card_id)

    changed, is_selection, state = changing(
        lambda draft: selection.change_named(draft, typed, guarded), dry_run=dry_run
    )
    if not (is_selection or dry_run):
        _print_card(state, changed[0].id, json)
        return
    entries = [state.board.cards[each.id] for each in changed]  # some were filed since
    if json:
        mark = {"dry_run": True} if dry_run else {}
        cards = [card_json(state.board, entry) | mark for entry in entries]
        print_json(cards if is_selection else cards[0])
    elif dry_run:
        lines = [f"{entry.id} would be in {entry.status}/" for entry in entries]
        print_lines([*lines, "This was a dry run, so nothing was changed."])
    else:
        print_lines([*map(_where, entries), *_notes(state, entries)])


def _print_card(state: "HomeState", card_id: str, json: bool) -> None:
    from hermit.views.card_view import card_json

    entry = state.board.cards[card_id]
    if json:
        print_json(card_json(state.board, entry))
    else:
        print_lines([_where(entry), *_notes(state, [entry])])


def _where(entry: "Entry") -> str:
    return f"{entry.id} is in {entry.status}/"


def _notes(state: "HomeState", entries: list["Entry"]) -> list[str]:
    """Return the lines that say what these cards still need from the operator.

    Each kind of cause is given once, for the first card that has it.
    """
    from hermit.model.cards.events import WAITING, EventType
    from hermit.model.rules.why import approves_elsewhere
    from hermit.store.local.shown_revisions import note_powers_shown
    from hermit.system.terminal import Terminal
    from hermit.views.card_view import why_lines
    from hermit.views.overview import Overview

    overview, terminal = Overview(state), Terminal.current()
    waiting = [entry for entry in entries if entry.status in WAITING]
    lines: list[str] = []
    explained = set()
    for entry in waiting:
        why = overview.why(entry.id)
        is_for_all = why.code in ("no_watcher", "paused")
        if (why.needs_operator or is_for_all) and why.code not in explained:
            explained.add(why.code)
            cause = why.cause if is_for_all or len(entries) == 1 else f"{entry.id}: {why.cause}"
            lines += [*terminal.wrap(cause, "  "), *terminal.fix(why.fix, "  ")]
    for entry in entries:
        if entry.card.log[-1].event is EventType.NEEDS_APPROVAL:
            why = overview.why(entry.id)
            cause = why.cause if len(entries) == 1 else f"{entry.id}: {why.cause}"
            lines += why_lines(why._replace(cause=cause), terminal)
            note_powers_shown(state.home, entry)
    is_just_approved = any(entry.card.log[-1].event is EventType.APPROVED for entry in waiting)
    if is_just_approved and approves_elsewhere(state.board):
        warning = f"An approval here does not count; approve it on {state.board.other_dispatcher}."
        lines += terminal.wrap(warning, "  ")
    return lines
