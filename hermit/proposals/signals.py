"""Measures whether accepted proposals helped, by comparing their signals before and after.

Only the final verdict is committed. Figures on the way to it are computed when needed.
"""

from datetime import datetime, timedelta
from functools import partial

from hermit.model.cards.card import Entry
from hermit.model.cards.events import WATCHER, Status
from hermit.model.proposals.proposal import (
    ProposalEntry,
    ProposalEvent,
    ProposalEventType,
    ProposalStatus,
)
from hermit.model.proposals.signal import LOOKS_BACK, Measurement, Signal, measure
from hermit.model.sessions.session import Session
from hermit.periodic_job import NextRun, Transact
from hermit.proposals.log import alert, log
from hermit.store.scan.ended_sessions import ended_since, read_ahead
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft

_SOON = timedelta(seconds=0.1)


class SignalsJob:
    """The periodic job that gives an accepted proposal its verdict once enough sessions ran."""

    def __init__(self) -> None:
        self._measured: tuple[str | None, list[ProposalEntry]] | None = None

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        waiting = _settled(state)
        # A session that ends is committed, so between two commits no figure moves.
        seen = (state.snapshot.head.commit, waiting)
        if waiting and seen != self._measured:
            first = min(changed_at(state, each) or state.now for each in waiting) - LOOKS_BACK
            if not read_ahead(state, first.date()):
                return NextRun(state.now + _SOON, busy=True)
            if any(measurement_of(state, each).is_complete for each in waiting):
                transact(_give_verdicts)
            self._measured = seen
        return NextRun()

    def close(self) -> None:
        self._measured = None


def _settled(state: HomeState) -> list[ProposalEntry]:
    """Return the proposals being measured whose files are readable and have no pending save."""
    proposals = state.proposals
    unsettled = proposals.changes.keys() | proposals.broken.keys()
    return [each for each in proposals.measured if each.id not in unsettled]


def measurement_of(state: HomeState, filed: ProposalEntry) -> Measurement:
    """Return the measurement of a proposal's signal so far.

    Until the change takes effect, the measurement has only the figure from before.
    """
    signal, verdict = filed.proposal.signal, filed.proposal.verdict
    assert signal
    if verdict:
        wanted = signal.sessions
        return Measurement(
            before=verdict.before, after=verdict.after, counted=wanted, wanted=wanted
        )
    start = changed_at(state, filed) or state.now
    yes = filed.proposal.yes
    ended = ended_since(state, (start - LOOKS_BACK).date()).sessions
    sessions = (e for e in ended if not e.is_imported and (not yes or e.card != yes.card))
    return measure(signal, sessions, start, partial(_card_of, state))


def _card_of(state: HomeState, session: Session) -> Entry | None:
    """Return an ended session's card, even if that has been archived or renamed."""
    state.cards.load([session.card])
    renamed = (each for each in state.board.cards.values() if each.first_id == session.card)
    return state.board.cards.get(session.card) or next(renamed, None)


def changed_at(state: HomeState, filed: ProposalEntry) -> datetime | None:
    """Return when a proposal's change took effect, or None if it has not yet.

    A proposal that became a card takes effect when that card is done.
    """
    yes = filed.proposal.yes
    if yes is None or yes.card is None:
        return yes.at if yes else None
    state.cards.load([yes.card])
    entry = state.board.cards.get(yes.card)
    if entry is None or not entry.satisfies_children:
        return None
    return max((each.at for each in entry.card.log if each.to is Status.DONE), default=yes.at)


def figures(signal: Signal, measured: Measurement) -> str:
    """Return a signal's name with its figures before and after the change."""
    before, after = signal.format_value(measured.before), signal.format_value(measured.after)
    return f"{signal.label}: {before} before, {after} after"


def _give_verdicts(draft: Draft) -> None:
    draft.state.proposals.all()  # so that a save in accepted/ is seen, and waited for
    for filed in _settled(draft.state):
        measured = measurement_of(draft.state, filed)
        if measured.is_complete:
            _give_verdict(draft, filed, measured)
            draft.seal()


def _give_verdict(draft: Draft, filed: ProposalEntry, measured: Measurement) -> None:
    assert filed.proposal.signal and filed.proposal.yes
    text = figures(filed.proposal.signal, measured)
    if measured.helped:
        alert(draft, filed, f"helped; {text}")
    else:
        result = "could not be compared" if measured.before is None else "did not help"
        verb = "show" if filed.proposal.yes.card else "revert"
        alert(draft, filed, f"{result}; {text}", f"hermit proposal.{verb} {filed.id}")
    verdict = ProposalEvent(
        at=draft.now,
        event=ProposalEventType.RESOLVED if measured.helped else ProposalEventType.DID_NOT_HELP,
        by=WATCHER,
        to=ProposalStatus.RESOLVED if measured.helped else ProposalStatus.ACCEPTED,
        before=None if measured.before is None else round(measured.before, 6),
        after=round(measured.after or 0, 6),
        text=text,
    )
    log(draft, filed, verdict)
