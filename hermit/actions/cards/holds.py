"""Holding a card in triage/ until the operator approves it."""

from collections.abc import Mapping
from functools import partial

from hermit.model.cards.card import Entry
from hermit.model.cards.events import WATCHER, Event, EventType, Status
from hermit.model.cards.tally import tally_of
from hermit.model.cards.transitions import landing
from hermit.model.rules.permissions import pull_needs_approval
from hermit.store.local.shown_revisions import note_powers_replaced
from hermit.store.scan.card_changes import CardChange
from hermit.store.scan.pulled_cards import PulledCard, set_unjudged
from hermit.store.transaction.draft import Draft


def hold(draft: Draft, entry: Entry, reason: str) -> Entry:
    return draft.log(entry, hold_event(draft, reason))


def hold_event(draft: Draft, reason: str) -> Event:
    """Return the event that sends a card to triage/ to wait for approval."""
    return Event(
        at=draft.now, event=EventType.NEEDS_APPROVAL, by=WATCHER, to=Status.TRIAGE, text=reason
    )


def judge_pull(draft: Draft, change: CardChange, before_twins: Mapping[str, Entry]) -> None:
    """Call it once the card and its twins are taken, so that it judges what they came to."""
    if change.pulled is None:
        return
    board = draft.board
    is_put_off = change.id in board.broken_cards
    if entry := board.cards.get(change.id):
        is_put_off |= not _judge(draft, entry, change.pulled)
    # A twin can also edit a card of another name, or become a new one.
    for other in list(board.cards.values()) if change.twins else []:
        earlier = before_twins.get(other.id)
        if other.id != change.id and other is not earlier:
            _judge(draft, other, PulledCard(earlier.card if earlier else None, [other.card]))
    draft.seal()

    if is_put_off:
        # Before the commit, after which nothing else would show that it was pulled.
        set_unjudged(draft.home, [change.id], to=True)
    else:
        draft.afterwards.append(partial(set_unjudged, draft.home, change.ids, to=False))


def _judge(draft: Draft, entry: Entry, pulled: PulledCard) -> bool:
    """False if that must wait until this clone could start the card."""
    reason = pull_needs_approval(draft.board, entry, pulled.known, pulled.versions)
    if reason and (draft.board.other_dispatcher or draft.board.runs_elsewhere(entry.id)):
        set_unjudged(draft.home, [entry.id], to=True)
        return False
    if reason:
        if pulled.known and tally_of(pulled.known.log).awaits_approval:
            note_powers_replaced(draft.home, entry, pulled.known)
        if entry.lands_next:
            # It is held on its way to the landing, so that an approval lands it.
            entry = draft.log(entry, landing(WATCHER, draft.now))
        hold(draft, entry, reason)
    return True
