"""Applies a worker's structured answer, such as a plan, when its card is completed."""

from hermit.actions.cards import cards
from hermit.dispatch.plan_answers import apply_plan
from hermit.model.board import Board
from hermit.model.cards.card import REFLECTION, Card, Entry
from hermit.model.cards.events import Status
from hermit.model.proposals.candidates import Candidates, EvidenceVerdict, TriageVerdict
from hermit.model.rules.permissions import lineage_under
from hermit.model.sessions.answers import SuggestedCards, WatchDraft, read_answer
from hermit.model.sessions.expected_answer import answer_expected_of
from hermit.model.sessions.session import Session
from hermit.model.text import one_line
from hermit.reflection import candidate_review
from hermit.store.transaction.draft import Draft
from hermit.watches.drafts import save_draft

_SUGGESTED = "suggested"
_MOST_SUGGESTIONS = 3


def apply_answer(draft: Draft, entry: Entry, session: Session) -> None:
    """Act on a completed card's answer: a plan, suggested cards, a watch or a reflection."""
    if entry.card.plan_for:
        apply_plan(draft, entry, session)
    elif asked := answer_expected_of(draft.board, entry, session.stage):
        answer = read_answer(asked, session.answer)
        if isinstance(answer, SuggestedCards):
            _suggest(draft, entry, session, answer)
        elif isinstance(answer, WatchDraft):
            save_draft(draft, entry, session, answer)
        elif isinstance(answer, Candidates) and entry.source == REFLECTION:
            candidate_review.take_candidates(draft, entry, session, answer)
        elif isinstance(answer, EvidenceVerdict | TriageVerdict) and entry.source == REFLECTION:
            candidate_review.take_verdict(draft, entry, session, answer)


def waiting_suggestions(board: Board) -> list[Entry]:
    """Return the cards that workers have suggested and that still wait in triage/."""
    held = (each for each in board.cards.values() if each.status is Status.TRIAGE)
    return [each for each in held if each.is_by_worker and _SUGGESTED in each.card.tags]


def suggestions_left(board: Board) -> int:
    """Return how many more suggested cards may be added to triage/."""
    return max(_MOST_SUGGESTIONS - len(waiting_suggestions(board)), 0)


def _suggest(draft: Draft, origin: Entry, session: Session, answer: SuggestedCards) -> None:
    known = {each.card.title.casefold() for each in draft.board.cards.values()}
    new = [each for each in answer.suggestions if one_line(each.title, 300).casefold() not in known]
    for each in new[: suggestions_left(draft.board)]:
        card = Card(title=one_line(each.title, 300), body=each.body, tags=(_SUGGESTED,))
        cards.create(draft, card, Status.TRIAGE, session.profile, "/".join(lineage_under(origin)))
