"""Ending workers. This never waits for git or for the home's lock."""

from hermit.model.errors import Refusal
from hermit.model.events import Status
from hermit.model.plan import sessions_to_stop
from hermit.model.session import PAUSE_STOP, Session
from hermit.store import gate
from hermit.store.layout import place_of
from hermit.store.survey import Survey


def stop_what_must_end(survey: Survey) -> None:
    stops = sessions_to_stop(survey.board, survey.now)
    if not stops:
        return
    elsewhere = gate.is_off_branch(survey.home, survey.snapshot.head)
    for session_id, reason in stops.items():
        # On another branch every card looks moved. Only a move made there counts.
        if (
            reason == PAUSE_STOP
            or not elsewhere
            or _runs_here(survey, survey.board.live[session_id])
        ):
            survey.home.runs.of(session_id).ask_to_stop(reason)


def _runs_here(survey: Survey, session: Session) -> bool:
    places = map(place_of, survey.snapshot.committed)
    return any(name == session.card and status is Status.RUNNING for _, name, status in places)


def kill_session(survey: Survey, session_id: str) -> None:
    session = survey.board.live.get(session_id)
    run = survey.home.runs.of(session_id)
    if session is None or session.outcome or not run.is_alive:
        raise Refusal(f"{session_id} is not running here; `hermit session.list` shows what is")
    run.ask_to_stop("the operator ended it")
