"""Finds the sessions that have ended, including those whose supervisor died."""

import signal
from contextlib import suppress
from dataclasses import replace

from hermit.model.cards.events import EventType
from hermit.model.rules.outcomes import MAX_FALSE_STARTS
from hermit.model.sessions.session import Session
from hermit.model.text import last_line, one_line
from hermit.store.scan.home_state import HomeState
from hermit.supervisor import lease, processes
from hermit.supervisor.run_folder import Run
from hermit.system.machine import boot_id


def ended_sessions(state: HomeState) -> list[Session]:
    """Return the sessions that have ended and await collection, each with its outcome.

    None of their processes is still running.
    """
    endings = (ending_of(state, session) for session in state.board.live.values())
    return [session for session in endings if session]


def ending_of(state: HomeState, listed: Session) -> Session | None:
    """Return a session with its outcome if it has ended, or None if it may still be running.

    If its supervisor has died, this kills the processes that are left, waits out any node's lease,
    and then works out the outcome.
    """
    run = state.home.runs.of(listed.id)
    # In this order: a supervisor writes its outcome before it lets go of its lock.
    alive = run.is_alive
    session = run.session()
    if session and session.outcome:
        return session
    if alive or (session is None and state.board.other_dispatcher):
        return None
    if listed.id in state.board.elsewhere:
        return _abandoned(state, listed)
    error: str | None
    if session and run.started_in() is None:
        outcome, error = _false_start(state, session, run)
    elif left := processes.marked(run):
        processes.send(left, signal.SIGKILL)
        return None
    elif session and lease.seconds_left(run):
        if session.awaits != (awaited := lease.waiting_text(session.node)):
            with suppress(OSError):
                run.save(replace(session, awaits=awaited))
        return None
    else:
        outcome, error = _without_supervisor(run, session)
    ended = replace(session or listed, outcome=outcome, error=error, ended_at=state.now)
    return replace(ended, awaits=None)


def _abandoned(state: HomeState, session: Session) -> Session | None:
    """Return another clone's session as interrupted, once the operator has moved its card.

    That clone's worker may still be running, so only the operator can say that the session is over.
    """
    board = state.board
    entry = board.card_of(session)
    if (entry and entry.session) or board.is_being_edited(session.card):
        return None
    error = "it ran in another clone, and its card was moved before an outcome arrived"
    return replace(session, outcome=EventType.INTERRUPTED, error=error, ended_at=state.now)


def _false_start(state: HomeState, session: Session, run: Run) -> tuple[EventType, str]:
    """Return the outcome and the error for a session whose worker never started."""
    entry = state.board.card_of(session)
    again = entry is not None and entry.tally.false_starts >= MAX_FALSE_STARTS
    return (
        EventType.SPAWN_FAILED if again else EventType.REQUEUED,
        f"its worker never started{_error_suffix(run)}",
    )


def _without_supervisor(run: Run, session: Session | None) -> tuple[EventType, str | None]:
    """Return the outcome and the error for a session whose supervisor recorded none.

    If the worker had already asked a question or completed, that still counts.
    """
    if session is None:
        return EventType.CRASHED, "this clone has no record of its worker"
    if session.question:
        return EventType.BLOCKED, None
    if session.work_done and session.is_chat:
        return EventType.COMPLETED, None
    cause = f"its supervisor died{_error_suffix(run)}"
    if run.started_in() != boot_id():
        cause = "the machine was restarted while it ran"
    if session.batch:  # any of its cards may have been the cause
        return EventType.BATCH_FAILED, f"its batch is split: {cause}"
    if session.work_done and not session.finishes:  # a second crash counts, so retries are bounded
        return EventType.INTERRUPTED, f"its worker had completed, and then {cause}"
    return EventType.CRASHED, cause


def _error_suffix(run: Run) -> str:
    """Return ": " and the last line of the supervisor's error output, or "" if it has none."""
    try:
        line = last_line(run.errors.read_text(encoding="utf-8", errors="replace"))
    except OSError:
        line = ""
    return f": {one_line(line, 200)}" if line else ""


def remove_unused_runs(state: HomeState) -> None:
    """Remove the folders of supervisors that were never given a session."""
    for run in state.home.runs.all():
        if run.id not in state.board.live and not run.is_alive and run.session() is None:
            run.remove()
