"""What follows from a structured answer, in the transaction that completes its card."""

from hermit.actions import cards, graduation
from hermit.actions.plan_answers import apply_plan
from hermit.actions.watch_drafts import save_draft
from hermit.model.answers import Suggestions, WatchDraft, read_answer
from hermit.model.asking import asked_of
from hermit.model.board import Board
from hermit.model.candidates import Candidates, Ruling, Triage
from hermit.model.card import REFLECTION, Card, Entry
from hermit.model.events import Status
from hermit.model.permissions import lineage_under
from hermit.model.session import Session
from hermit.model.text import one_line
from hermit.store.draft import Draft

_SUGGESTED = "suggested"
_MOST_SUGGESTIONS = 3


def deliver(draft: Draft, entry: Entry, session: Session) -> None:
    if entry.card.plan_for:
        apply_plan(draft, entry, session)
    elif asked := asked_of(draft.board, entry, session.stage):
        answer = read_answer(asked, session.answer)
        if isinstance(answer, Suggestions):
            _suggest(draft, entry, session, answer)
        elif isinstance(answer, WatchDraft):
            save_draft(draft, entry, session, answer)
        elif isinstance(answer, Candidates) and entry.source == REFLECTION:
            graduation.take_candidates(draft, entry, session, answer)
        elif isinstance(answer, Ruling | Triage) and entry.source == REFLECTION:
            graduation.take_verdict(draft, entry, session, answer)


def waiting_suggestions(board: Board) -> list[Entry]:
    held = (each for each in board.cards.values() if each.status is Status.TRIAGE)
    return [each for each in held if each.is_by_worker and _SUGGESTED in each.card.tags]


def room_for_suggestions(board: Board) -> int:
    return max(_MOST_SUGGESTIONS - len(waiting_suggestions(board)), 0)


def _suggest(draft: Draft, origin: Entry, session: Session, answer: Suggestions) -> None:
    known = {each.card.title.casefold() for each in draft.board.cards.values()}
    new = [each for each in answer.suggestions if one_line(each.title, 300).casefold() not in known]
    for each in new[: room_for_suggestions(draft.board)]:
        card = Card(title=one_line(each.title, 300), body=each.body, tags=(_SUGGESTED,))
        cards.create(draft, card, Status.TRIAGE, session.profile, "/".join(lineage_under(origin)))
