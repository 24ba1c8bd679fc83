"""Asks running workers to stop. This never waits for git or for the home's lock."""

from hermit.model.cards.events import Status
from hermit.model.errors import Refusal
from hermit.model.rules.plan import is_paused, sessions_to_stop
from hermit.model.sessions.session import PAUSE_STOP, Session
from hermit.store.git import git_busy
from hermit.store.layout import classify_path
from hermit.store.scan.debounce import DELETED_AFTER
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.transaction import UnlockedHomeState


def stop_moved_or_paused_sessions(state: HomeState) -> None:
    """Ask each session to stop whose card has left running/, or whose work is paused."""
    board = state.board
    for session_id, reason in sessions_to_stop(board, state.now).items():
        session, run = board.live[session_id], state.home.runs.of(session_id)
        if reason == PAUSE_STOP or _has_really_left(state, session):
            run.ask_to_stop(reason)
        elif is_paused(board, session, state.now):
            run.ask_to_stop(PAUSE_STOP)


def _has_really_left(state: HomeState, session: Session) -> bool:
    """Return whether a session's card was really moved out of running/.

    A card also seems to have moved while Hermit rewrites it, and while git has another commit
    checked out.
    """
    if isinstance(state, UnlockedHomeState):
        return False
    change = state.cards.changes.get(session.card)
    if change and change.file and change.saved and session.id not in change.saved.sessions:
        # An older copy. Git puts a branch's files in place a moment before it moves HEAD.
        just_placed = state.now.timestamp() < change.file.placed_at + DELETED_AFTER
        if just_placed and change.file.path not in state.snapshot.committed:
            return False
    # On another branch, only a move that was made there counts.
    return not git_busy.is_off_branch(state.home, state.snapshot.head) or _is_committed_as_running(
        state, session
    )


def _is_committed_as_running(state: HomeState, session: Session) -> bool:
    places = map(classify_path, state.snapshot.committed)
    return any(name == session.card and status is Status.RUNNING for _, name, status in places)


def kill_session(state: HomeState, session_id: str) -> None:
    """Ask one running session to stop, on the operator's behalf."""
    session = state.board.live.get(session_id)
    run = state.home.runs.of(session_id)
    if session is None or session.outcome or not run.is_alive:
        raise Refusal(f"{session_id} is not running here; `hermit session.list` shows what is")
    run.ask_to_stop("the operator ended it")
