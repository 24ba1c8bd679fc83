"""Holds a card in triage/ until the operator approves it, as when a pull changed what it runs."""

from collections.abc import Mapping
from functools import cached_property, partial

from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED, WATCHER
from hermit.model.cards.tally import tally_of
from hermit.model.cards.transitions import hold_event, landing_event
from hermit.model.rules.permissions import (
    PULLED_WHILE_FINISHED,
    needs_approval_to_reopen,
    pull_needs_approval,
)
from hermit.store.local.pulled_marks import HELD_IF_REOPENED, UNJUDGED
from hermit.store.local.shown_revisions import note_powers_replaced
from hermit.store.scan.card_changes import CardChange
from hermit.store.scan.pulled_cards import PulledCard
from hermit.store.transaction.draft import Draft


def hold(draft: Draft, entry: Entry, reason: str) -> Entry:
    """Move a card to triage/ to wait for the operator's approval."""
    return draft.log(entry, hold_event(reason, draft.now))


class PullJudge:
    """Decides, for the cards that one intake takes, which a pull has made need approval.

    Call `judge` for each card, and then `finish`.
    """

    def __init__(self, draft: Draft) -> None:
        self._draft, self._board, self._home = draft, draft.board, draft.home
        self._newly_marked: set[str] = set()

    @cached_property
    def _marked(self) -> set[str]:
        return HELD_IF_REOPENED.read(self._home)

    def judge(self, change: CardChange, before_duplicates: Mapping[str, Entry]) -> None:
        """Hold a card in triage/ if a pull changed it in a way that needs approval.

        Call this after the card and its duplicates have been merged, so that it checks the result.
        `before_duplicates` holds the board's cards from before that merge.
        """
        if change.pulled is None:
            return
        board = self._board
        is_deferred = change.id in board.broken_cards
        if entry := board.cards.get(change.id):
            is_deferred |= not self._hold_if_needed(entry, change.pulled)
        # A duplicate can also edit a card of another name, or become a new one.
        for other in list(board.cards.values()) if change.duplicates else []:
            earlier = before_duplicates.get(other.id)
            if other.id != change.id and other is not earlier:
                known = earlier.card if earlier else None
                self._hold_if_needed(other, PulledCard(known, [other.card]))
        self._draft.seal()

        if is_deferred:
            # Before the commit, after which nothing else would show that the card was pulled.
            UNJUDGED.add(self._home, [change.id])
        else:
            self._draft.afterwards.append(partial(UNJUDGED.remove, self._home, change.ids))

    def finish(self) -> None:
        """Record the finished cards that are held if they are reopened, all in one write."""
        if self._newly_marked:
            HELD_IF_REOPENED.add(self._home, self._newly_marked)

    def _hold_if_needed(self, entry: Entry, pulled: PulledCard) -> bool:
        """Hold one pulled card if it needs approval, and return whether the matter is decided.

        It is left undecided until this clone could start the card.
        """
        draft, board, known = self._draft, self._board, pulled.known
        reason = pull_needs_approval(board, entry, known, pulled.versions)
        # A pulled log can give the card another first id.
        is_marked = bool({entry.first_id, known and tally_of(known.log).first_id} & self._marked)
        if entry.status in FINISHED:
            if is_marked or needs_approval_to_reopen(board, entry, known, pulled.versions):
                self._newly_marked.add(entry.first_id)
        elif is_marked and not entry.tally.awaits_approval:
            reason = reason or PULLED_WHILE_FINISHED
        if reason and (board.other_dispatcher or board.runs_elsewhere(entry.id)):
            UNJUDGED.add(self._home, [entry.id])
            return False
        if reason:
            if known and tally_of(known.log).awaits_approval:
                note_powers_replaced(self._home, entry, known)
            if entry.lands_next:
                # It is held on its way to the landing, so that an approval lands it.
                entry = draft.log(entry, landing_event(WATCHER, draft.now))
            hold(draft, entry, reason)
        return True
