"""Holds a card in triage/ until the operator approves it, as when a pull changed what it runs."""

from collections.abc import Mapping
from functools import partial

from hermit.model.cards.card import Entry
from hermit.model.cards.events import WATCHER, Event, EventType, Status
from hermit.model.cards.tally import tally_of
from hermit.model.cards.transitions import landing_event
from hermit.model.rules.permissions import pull_needs_approval
from hermit.store.local.shown_revisions import note_powers_replaced
from hermit.store.scan.card_changes import CardChange
from hermit.store.scan.pulled_cards import PulledCard, set_unjudged
from hermit.store.transaction.draft import Draft


def hold(draft: Draft, entry: Entry, reason: str) -> Entry:
    """Move a card to triage/ to wait for the operator's approval."""
    return draft.log(entry, hold_event(draft, reason))


def hold_event(draft: Draft, reason: str) -> Event:
    """Return the event that sends a card to triage/ to wait for approval."""
    return Event(
        at=draft.now, event=EventType.NEEDS_APPROVAL, by=WATCHER, to=Status.TRIAGE, text=reason
    )


def hold_if_pull_needs_approval(
    draft: Draft, change: CardChange, before_duplicates: Mapping[str, Entry]
) -> None:
    """Hold a card in triage/ if a pull changed it in a way that needs approval.

    Call this after the card and its duplicates have been merged, so that it checks the result.
    `before_duplicates` holds the board's cards from before that merge.
    """
    if change.pulled is None:
        return
    board = draft.board
    is_deferred = change.id in board.broken_cards
    if entry := board.cards.get(change.id):
        is_deferred |= not _hold_if_needed(draft, entry, change.pulled)
    # A duplicate can also edit a card of another name, or become a new one.
    for other in list(board.cards.values()) if change.duplicates else []:
        earlier = before_duplicates.get(other.id)
        if other.id != change.id and other is not earlier:
            _hold_if_needed(
                draft, other, PulledCard(earlier.card if earlier else None, [other.card])
            )
    draft.seal()

    if is_deferred:
        # Record this before the commit. After it, nothing else would show that the card was pulled.
        set_unjudged(draft.home, [change.id], to=True)
    else:
        draft.afterwards.append(partial(set_unjudged, draft.home, change.ids, to=False))


def _hold_if_needed(draft: Draft, entry: Entry, pulled: PulledCard) -> bool:
    """Hold one pulled card if it needs approval, and return whether the matter is decided.

    It is left undecided until this clone could start the card.
    """
    reason = pull_needs_approval(draft.board, entry, pulled.known, pulled.versions)
    if reason and (draft.board.other_dispatcher or draft.board.runs_elsewhere(entry.id)):
        set_unjudged(draft.home, [entry.id], to=True)
        return False
    if reason:
        if pulled.known and tally_of(pulled.known.log).awaits_approval:
            note_powers_replaced(draft.home, entry, pulled.known)
        if entry.lands_next:
            # It is held on its way to the landing, so that an approval lands it.
            entry = draft.log(entry, landing_event(WATCHER, draft.now))
        hold(draft, entry, reason)
    return True
