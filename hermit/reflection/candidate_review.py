"""Takes a reflection's candidates through the three gates: code, a judge and triage.

The judge and triage are cards. Each step is taken when the card before it completes.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from hermit.actions.cards import cards
from hermit.model.cards.card import REFLECTION, Card, Entry
from hermit.model.cards.events import QUEUED, WATCHER, Event, EventType, Status
from hermit.model.errors import Refusal
from hermit.model.ids import new_card_id
from hermit.model.proposals.candidates import Candidate, Candidates, EvidenceVerdict, TriageVerdict
from hermit.model.proposals.evidence import is_same_case
from hermit.model.proposals.proposal import Proposal
from hermit.model.sessions.answers import AnswerType, ExpectedAnswer, read_answer
from hermit.model.sessions.session import Session
from hermit.model.text import one_line
from hermit.proposals.proposals import propose
from hermit.reflection.cards import MOST_CANDIDATES, has_seen_all, judge_card, triage_card
from hermit.reflection.code_gate import checked, usable_proposal
from hermit.reflection.recent_work import recent_repeats, recent_sessions
from hermit.reflection.repeated_jobs import LEAST_REPEATS, Job
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft

_STOPPED = re.compile(r"stopped by (?P<gate>\w+): (?P<title>.*?) \| (?P<why>.*)", re.DOTALL)
_KEY = re.compile(r"candidate (?P<session>\S+) (?P<number>\d+) \S+")
_NO_VERDICT = "there was no readable verdict"
_GATES = {AnswerType.RULING: "judge", AnswerType.TRIAGE: "triage"}


class RejectedCandidate(NamedTuple):
    """A candidate that a gate turned down, with the reason and the card that records it."""

    at: datetime
    gate: str  # code, judge or triage
    title: str
    why: str
    card: str


def start(draft: Draft, card: Card) -> Entry:
    """Add one of a reflection's cards to the board."""
    return cards.create(draft, card, Status.TODO, WATCHER, REFLECTION, new_card_id(REFLECTION))


def take_candidates(draft: Draft, entry: Entry, session: Session, answer: Candidates) -> None:
    """Check a reflection's candidates in code, and add a judge's card for each that passes."""
    for number, candidate in enumerate(answer.candidates):
        try:
            if number >= MOST_CANDIDATES:
                raise Refusal(f"a reflection may have {MOST_CANDIDATES} candidates")
            proposal = checked(draft.state, candidate, entry)
            _refuse_second_try(draft.state, proposal)
            card = judge_card(draft.state, proposal, _repeats_behind(draft.state, proposal))
        except Refusal as refusal:
            entry = _stop(draft, entry, "code", candidate.title, str(refusal))
        else:
            start(draft, replace(card, key=f"candidate {session.id} {number} judge"))
            if candidate.signal and not proposal.signal:
                text = f"{one_line(candidate.title, 200)} goes on without its invalid signal"
                entry = _comment(draft, entry, text)


def take_verdict(
    draft: Draft, entry: Entry, session: Session, verdict: EvidenceVerdict | TriageVerdict
) -> None:
    """Act on a judge's or triage's answer: reject the candidate, triage it, or propose it."""
    gate, title = _gate_of(entry), _title_of(entry)
    if verdict.objection:
        _stop(draft, entry, gate, title, verdict.objection)
        return
    try:
        # Again, since another proposal may have come, or its target may have been edited.
        candidate, origin = _candidate_of(draft.state, entry)
        proposal = checked(draft.state, candidate, draft.state.entry(origin.card))
        if isinstance(verdict, TriageVerdict) and has_seen_all(draft.state, entry.card, proposal):
            propose(draft, proposal, session.profile, draft.board.config.reflection.max_open)
        else:
            key = (entry.card.key or "").rpartition(" ")[0] + f" triage-{session.id}"
            start(draft, replace(triage_card(draft.state, proposal), key=key))
    except Refusal as refusal:
        _stop(draft, entry, "code", title, str(refusal))


def _repeats_behind(state: HomeState, proposal: Proposal) -> Sequence[Job]:
    """Return the times that a proposed flow's job was done, or none if it proposes no flow.

    Raises `Refusal` unless the evidence is from two of those times, and code has counted three.
    """
    if proposal.flow is None:
        return ()
    cited = {each.session for each in proposal.evidence}
    for jobs in recent_repeats(state, recent_sessions(state)):
        if sum(any(each.id in cited for each in job.sessions.values()) for job in jobs) >= 2:
            return jobs
    raise Refusal(f"its evidence is not from a job that was done {LEAST_REPEATS} times by hand")


def _refuse_second_try(state: HomeState, proposal: Proposal) -> None:
    """Raise `Refusal` if a gate has already rejected this case on the same evidence.

    A model that is asked often enough says yes in the end.
    """
    for stop in stopped(state):
        earlier = _case_of(state, stop)
        if earlier and is_same_case(proposal, earlier):
            raise Refusal(f"it was turned down in {stop.card}, and has no new evidence")


def _case_of(state: HomeState, stop: RejectedCandidate) -> Proposal | None:
    """Return the proposal that a judge or triage rejected, or None for any other rejection."""
    if stop.gate == "code" or stop.why.startswith(_NO_VERDICT):
        return None
    try:
        candidate, _ = _candidate_of(state, state.board.cards[stop.card])
        return usable_proposal(state, candidate)
    except Refusal:
        return None


def _candidate_of(state: HomeState, gate: Entry) -> tuple[Candidate, Session]:
    """Return the candidate that a judge's or triage's card is about, and the session it is from."""
    found = _KEY.fullmatch(gate.card.key or "")
    session = state.ended_session(found["session"]) if found else None
    if found and session and session.source == REFLECTION:
        answer = read_answer(ExpectedAnswer(shape=AnswerType.CANDIDATES), session.answer)
        if isinstance(answer, Candidates) and int(found["number"]) < len(answer.candidates):
            return answer.candidates[int(found["number"])], session
    raise Refusal("the session that proposed it is gone")


def _stop(draft: Draft, entry: Entry, gate: str, title: str, why: str) -> Entry:
    """Record a candidate's rejection as a comment on the card."""
    text = f"stopped by {gate}: {one_line(title, 200).replace('|', '/')} | {one_line(why, 600)}"
    return _comment(draft, entry, text)


def _comment(draft: Draft, entry: Entry, text: str) -> Entry:
    return draft.log(entry, Event(at=draft.now, event=EventType.COMMENTED, by=WATCHER, text=text))


def _gate_of(entry: Entry) -> str:
    return _GATES.get(entry.card.delivers or AnswerType.CANDIDATES, "code")


def _title_of(entry: Entry) -> str:
    return entry.card.title.partition(": ")[2] or entry.card.title


def stopped(state: HomeState) -> list[RejectedCandidate]:
    """Return the candidates that the gates have rejected, newest first."""
    state.cards.load([id for id in state.cards.ids if id.startswith(REFLECTION)])
    own = (each for each in state.board.cards.values() if each.source == REFLECTION)
    return sorted((stop for entry in own for stop in _stops_in(entry)), reverse=True)


def _stops_in(entry: Entry) -> Iterator[RejectedCandidate]:
    for event in entry.card.comments:
        if event.by == WATCHER and (found := _STOPPED.fullmatch(event.text or "")):
            yield RejectedCandidate(event.at, found["gate"], found["title"], found["why"], entry.id)
    answered = any(each.event is EventType.COMPLETED and each.session for each in entry.card.log)
    if entry.card.delivers in _GATES and entry.status not in QUEUED and not answered:
        errors = [each.text for each in entry.card.log if each.session and each.text]
        why = _NO_VERDICT + (f": {errors[-1]}" if errors else "")
        yield RejectedCandidate(
            entry.card.log[-1].at, _gate_of(entry), _title_of(entry), why, entry.id
        )
