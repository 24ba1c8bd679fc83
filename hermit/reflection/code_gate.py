"""The first gate: what code checks in a reflection's candidates, without a model.

The faults that a worker can mend are also reported to it, as the error of its `complete` call.
"""

import json
import re
from dataclasses import replace

from hermit.model.cards.card import Entry
from hermit.model.errors import Refusal
from hermit.model.proposals.candidates import Candidate, Candidates
from hermit.model.proposals.evidence import fault_in_evidence, repeat_of
from hermit.model.proposals.proposal import Proposal
from hermit.model.sessions.answers import AnswerType, ExpectedAnswer, read_answer
from hermit.model.sessions.chat_privacy import copied_words
from hermit.model.text import one_line
from hermit.proposals.edits import diff_of
from hermit.proposals.from_models import proposal_from
from hermit.reflection.cards import LONGEST_DIFF, MOST_CANDIDATES
from hermit.reflection.present_texts import refuse_unread_change
from hermit.reflection.recent_work import recent_sessions
from hermit.reflection.repeated_jobs import flow_behind
from hermit.store.scan.home_state import HomeState
from hermit.workers.briefs.reflection import recent_chat, split_at_chat
from hermit.workers.skills import skills_of

_MEND = "Mend that, or leave that candidate out, and call `complete` again with the whole answer."


def checked(state: HomeState, candidate: Candidate, reflection: Entry) -> Proposal:
    """Return a candidate of this reflection as a proposal, or raise `Refusal` if it fails."""
    proposal = usable_proposal(state, candidate)
    _check_evidence(state, proposal, state.board.config.reflection.graduation_min_sessions)
    if repeat := repeat_of(proposal, state.proposals.all()):
        raise Refusal(repeat)
    if broken := state.proposals.broken:
        raise Refusal(f"it could be a repeat of {min(broken)}, which cannot be read")
    _refuse_what_a_flow_does(state, proposal)
    _check_change(state, proposal, reflection)
    return proposal


def usable_proposal(state: HomeState, candidate: Candidate) -> Proposal:
    """Return a candidate as a proposal, without its signal if that is invalid."""
    try:
        return proposal_from(candidate, state)
    except Refusal:
        return proposal_from(replace(candidate, signal=None), state)


def faults_to_mend(state: HomeState, reflection: Entry, answer: str) -> str:
    """Return what a reflection's worker should mend in its answer, or "" if there is nothing.

    Raises `Refusal` if the answer copies the chat, and so must not be committed. A repeat or thin
    evidence is not reported, since the worker could then reword its way through the gate.
    """
    given = read_answer(ExpectedAnswer(shape=AnswerType.CANDIDATES), answer)
    assert isinstance(given, Candidates)
    _refuse_copy_of_chat(state, reflection, given, answer)
    faults = []
    for number, candidate in enumerate(given.candidates[:MOST_CANDIDATES], 1):
        try:
            proposal = proposal_from(candidate, state)
            _check_evidence(state, proposal, least=1)
            _check_change(state, proposal, reflection)
            _check_signal(state, proposal)
        except Refusal as refusal:
            faults.append(f"Candidate {number}: {one_line(str(refusal), 600)}")
    return "\n".join([*faults, _MEND]) if faults else ""


def _refuse_copy_of_chat(
    state: HomeState, reflection: Entry, given: Candidates, answer: str
) -> None:
    brief = state.home.session_folder(reflection.session or "") / "brief.md"
    public, messages = split_at_chat(brief.read_text(encoding="utf-8"))
    text = re.sub(r"\\+[nt]", " ", json.dumps(json.loads(answer), ensure_ascii=False))
    quotes = (each.quote for candidate in given.candidates for each in candidate.evidence)
    if copied := copied_words(text, quotes, messages, public):
        raise Refusal(
            f"the answer has the words {one_line(copied, 100)!r} from the chat, which must stay "
            "out of git; use your own words, cite the message only by its id in `chat_messages`, "
            "and call `complete` again"
        )


def _check_evidence(state: HomeState, proposal: Proposal, least: int) -> None:
    chat = recent_chat(state) if any(each.is_from_chat for each in proposal.evidence) else {}
    if fault := fault_in_evidence(proposal.evidence, state.ended_session, least, chat):
        raise Refusal(fault)


def _check_change(state: HomeState, proposal: Proposal, reflection: Entry) -> None:
    """Raise `Refusal` unless a change can be applied, was not made blind, and fits triage."""
    refuse_unread_change(state, proposal, reflection.card.body or "")
    diff = diff_of(state, proposal)
    if proposal.change and not diff:
        raise Refusal("the home already is as it asks")
    if len(diff) > LONGEST_DIFF:
        raise Refusal(f"its diff is over {LONGEST_DIFF:,} characters, which is too long to review")


def _check_signal(state: HomeState, proposal: Proposal) -> None:
    signal = proposal.signal
    if signal and not any(map(signal.matches, recent_sessions(state))):
        cause = "no recent session has that `source`, `profile` and `card`"
        raise Refusal(f"`signal`: {cause}, so there is nothing to compare with")


def _refuse_what_a_flow_does(state: HomeState, proposal: Proposal) -> None:
    """Raise `Refusal` for a flow that exists, or a new skill whose evidence is a flow's runs."""
    if proposal.flow and proposal.flow.name in state.flows:
        raise Refusal(f"the flow {proposal.flow.name} exists already")
    if proposal.skill and all(each.name != proposal.skill.name for each in skills_of(state)):
        sessions = list(filter(None, (state.ended_session(e.session) for e in proposal.evidence)))
        state.cards.load(each.card for each in sessions)
        flows = {flow_behind(each, state.board.cards) for each in sessions}
        if len(flows) == 1 and (flow := flows.pop()):
            raise Refusal(f"it cites only runs of the flow {flow}, which are meant to repeat")
