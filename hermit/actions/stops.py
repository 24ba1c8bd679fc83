"""Ending workers. This never waits for git or for the home's lock."""

from hermit.model.errors import Refusal
from hermit.model.events import Status
from hermit.model.plan import is_paused, sessions_to_stop
from hermit.model.session import PAUSE_STOP, Session
from hermit.store import gate
from hermit.store.layout import place_of
from hermit.store.ripeness import DELETED_AFTER
from hermit.store.survey import Survey
from hermit.store.transaction import Glimpse


def stop_what_must_end(survey: Survey) -> None:
    board = survey.board
    for session_id, reason in sessions_to_stop(board, survey.now).items():
        session, run = board.live[session_id], survey.home.runs.of(session_id)
        if reason == PAUSE_STOP or _has_really_left(survey, session):
            run.ask_to_stop(reason)
        elif is_paused(board, session, survey.now):
            run.ask_to_stop(PAUSE_STOP)


def _has_really_left(survey: Survey, session: Session) -> bool:
    """A card also seems moved while Hermit rewrites it, and when git shows another commit."""
    if isinstance(survey, Glimpse):
        return False
    change = survey.cards.changes.get(session.card)
    if change and change.file and change.saved and session.id not in change.saved.sessions:
        # An older copy. Git puts a branch's files in place a moment before it moves HEAD.
        just_placed = survey.now.timestamp() < change.file.placed_at + DELETED_AFTER
        if just_placed and change.file.path not in survey.snapshot.committed:
            return False
    # On another branch, only a move that was made there counts.
    return not gate.is_off_branch(survey.home, survey.snapshot.head) or _runs_here(survey, session)


def _runs_here(survey: Survey, session: Session) -> bool:
    places = map(place_of, survey.snapshot.committed)
    return any(name == session.card and status is Status.RUNNING for _, name, status in places)


def kill_session(survey: Survey, session_id: str) -> None:
    session = survey.board.live.get(session_id)
    run = survey.home.runs.of(session_id)
    if session is None or session.outcome or not run.is_alive:
        raise Refusal(f"{session_id} is not running here; `hermit session.list` shows what is")
    run.ask_to_stop("the operator ended it")
