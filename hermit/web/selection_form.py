"""Carries out the form that changes all the cards which are ticked on the board."""

from collections.abc import Callable, Mapping

from hermit.actions.cards import cards, moves
from hermit.actions.cards.selection import change_each
from hermit.model.cards.card import Entry
from hermit.model.cards.events import QUEUED, read_status
from hermit.model.errors import Refusal
from hermit.model.text import counted
from hermit.store.home import Home
from hermit.store.transaction.draft import Draft
from hermit.web import stale
from hermit.web.forms import Outcome, PostedForm, UndoOffer

# A selected card is posted as a field with this before its id, and with its stamp as the value.
_SELECTED = "card:"


def _move(draft: Draft, id: str, folder: str) -> Entry:
    entry, to = draft.board.cards[id], read_status(folder)
    is_there = entry.status is to or (to in QUEUED and entry.status in QUEUED)
    return entry if is_there else moves.move(draft, id, to)


def _read_tags(draft: Draft, typed: str) -> list[str]:
    return list(cards.read_fields(draft, {"tags": typed})["tags"])


_ACTIONS: Mapping[str, Callable[[Draft, str, str], Entry]] = {
    "move": _move,
    "tag": lambda draft, id, typed: cards.tag(draft, id, _read_tags(draft, typed)),
    "untag": lambda draft, id, typed: cards.untag(draft, id, _read_tags(draft, typed)),
    "assign": cards.assign,
}


def change_selected(home: Home, form: PostedForm) -> Outcome:
    """Move, tag or assign the selected cards. `how` is an action, or `move:` and a folder."""
    stamps = {
        name.removeprefix(_SELECTED): stamp
        for name, stamp in form.items()
        if name.startswith(_SELECTED)
    }
    how, _, folder = form["how"].partition(":")
    argument, undo = folder or form["text"].strip(), UndoOffer()
    action = _ACTIONS.get(how)
    if not stamps or action is None:
        raise Refusal("select some cards, and choose what to do with them")
    if not argument:
        raise Refusal(f"give the {'assignee' if how == 'assign' else 'tag'}")

    def work(draft: Draft, entries: list[Entry]) -> int:
        # Shift-click and All tick cards that the operator may not have read, as a folder does.
        ticked = {entry.id: False for entry in entries}
        after = change_each(undo.watching(draft), ticked, lambda d, id: action(d, id, argument))
        return sum(old != new for old, new in zip(entries, after, strict=True))

    changed = stale.change_cards(home, stamps, work)
    unchanged = f" {len(stamps) - changed:,} needed no change." if changed < len(stamps) else ""
    return Outcome(f"Changed {counted(changed, 'card')}.{unchanged}", undo.form)
