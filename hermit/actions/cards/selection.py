"""Applies one action to a selection of cards, such as `a,b,c`, `tag:NAME` or `status:FOLDER`."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from hermit.actions.intake.intake import take_card, take_cards
from hermit.model.cards.card import Entry
from hermit.model.cards.events import EventType, Status, read_status
from hermit.model.errors import Refusal, did_you_mean
from hermit.model.text import one_line
from hermit.store.layout import classify_path
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft

_TAG, _STATUS = "tag:", "status:"

# An action changes the card that an id names, and returns the card as it then is.
CardAction = Callable[[Draft, str], Entry]


def is_selection(state: HomeState, typed: str) -> bool:
    """Return whether `typed` is a selection. A card's exact id never is, whatever it holds."""
    if "," not in typed and not typed.startswith((_TAG, _STATUS)):
        return False
    ids = state.cards.ids
    if typed in ids:
        return False
    if lookalike := min((id for id in ids if typed.lower() in id.lower()), default=None):
        cause = f"{typed!r} is both a selection and a part of the id {lookalike}"
        raise Refusal(f"{cause}; type the whole id, or end the selection with a comma")
    return True


def select(state: HomeState, typed: str) -> dict[str, bool]:
    """Return the ids in a selection, in order, each with whether it was named by itself.

    Commas join parts, and each part must match at least one card.
    """
    parts = [part.strip() for part in typed.split(",") if part.strip()]
    if not parts:
        raise Refusal(f"{typed!r} selects no card; give ids, tag:NAME or status:FOLDER")
    ids = state.cards.ids
    selected: dict[str, bool] = {}
    for part in parts:
        if part in ids or not part.startswith((_TAG, _STATUS)):
            selected[state.find(part)] = True
            continue
        kind, _, name = part.partition(":")
        matches = _with_tag(state, name) if f"{kind}:" == _TAG else _in_folder(state, name)
        for card_id in sorted(matches):
            selected.setdefault(card_id, False)
    return selected


def _with_tag(state: HomeState, tag: str) -> list[str]:
    """Return the ids of the cards outside archived/ that have a tag, in any case."""
    entries = [each for each in state.board.cards.values() if each.status is not Status.ARCHIVED]
    wanted = tag.strip().lower()
    found = [each.id for each in entries if wanted in map(str.lower, each.card.tags)]
    if not found:
        hint = did_you_mean(tag, {known for each in entries for known in each.card.tags})
        cause = f"no card outside archived/ has the tag {one_line(tag, 60)!r}{hint}"
        raise Refusal(f"{cause}, so nothing was changed")
    return found


def _in_folder(state: HomeState, folder: str) -> set[str]:
    """Return the ids of the cards in a folder, with those that cannot be read."""
    status, board = read_status(folder), state.board
    if status is Status.ARCHIVED:
        state.cards.load(state.cards.ids)
    found = {each.id for each in board.cards.values() if each.status is status}
    unreadable = board.broken_cards.items()
    found |= {id for id, problem in unreadable if classify_path(problem.path).status is status}
    if not found:
        raise Refusal(f"there is no card in {status}/, so nothing was changed")
    return found


class Changed(NamedTuple):
    """The cards that an action has changed, and the home as it is afterwards."""

    entries: list[Entry]
    is_selection: bool  # or else one card was named
    state: HomeState


def change_named(draft: Draft, typed: str, action: CardAction) -> Changed:
    """Apply an action to the one card that `typed` names, or to each card of its selection."""
    if is_selection(draft.state, typed):
        return Changed(change_each(draft, select(draft.state, typed), action), True, draft.state)
    return Changed([action(draft, typed)], False, draft.state)


def change_each(draft: Draft, selected: Mapping[str, bool], action: CardAction) -> list[Entry]:
    """Apply an action to each card in one commit, and return the cards as they then are.

    `selected` is as `select` returns it. If the action refuses one card, this raises a `Refusal`
    that names it, and the transaction changes nothing.
    """
    # Saves by hand get commits of their own. Taken later, they would split this one.
    take_cards(draft, selected)
    changed = []
    for card_id, is_named in selected.items():
        try:
            before = take_card(draft, card_id)
            changed.append(action(draft, card_id))
            if not is_named:
                _refuse_approval_to_run(before, changed[-1])
        except Refusal as refusal:
            raise Refusal(f"nothing was changed, because of {card_id}: {refusal}") from refusal
    return changed


def _refuse_approval_to_run(before: Entry, after: Entry) -> None:
    """Refuse a change that lets a held card run, when the card was not named by itself.

    A worker or a pull can add such a card at any moment, so the operator may never have seen it.
    """
    logged = after.card.log[len(before.card.log) :]
    if before.tally.awaits_approval and any(each.event is EventType.APPROVED for each in logged):
        cause = "it waits for your approval to run, which a tag, a folder or a tick cannot give"
        raise Refusal(f"{cause}; read `hermit card.why {before.id}`, and name it by its id")


def refuse_if_asking_permission(draft: Draft, typed: str) -> None:
    """Refuse a card whose worker asks for a tool, a path or a host.

    A reply to that question grants it outside the transaction, so such a reply can be neither a
    part of a selection nor a dry run.
    """
    entry = take_card(draft, typed)
    sessions = entry.card.sessions
    asking = draft.state.ended_session(sessions[-1]) if entry.is_asking and sessions else None
    if asking and (asking.access or asking.permission_tool):
        fix = "answer it by itself, without --dry-run"
        raise Refusal(f"{entry.id} asks for a permission; {fix}")
