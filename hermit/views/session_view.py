"""Finds sessions by id, and formats them."""

from collections.abc import Iterable
from datetime import datetime

from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json, to_json
from hermit.model.fields.time_format import rough_duration
from hermit.model.ids import resolve
from hermit.model.rules.access import advice
from hermit.model.sessions.session import Session
from hermit.model.text import last_line, share
from hermit.store.layout import SESSIONS
from hermit.store.scan.home_state import HomeState
from hermit.system.terminal import Terminal


def session_ids(state: HomeState) -> list[str]:
    """Return the ids of all sessions, newest first.

    An id begins with the session's start time, so sorting the ids is enough.
    """
    ended = (path.stem for path in (state.home.root / SESSIONS).glob("????-??-??/*.yaml"))
    return sorted({*state.board.live, *ended}, reverse=True)


def find_session(state: HomeState, typed: str) -> Session:
    """Return the session whose id the user typed, or raise `Refusal`."""
    session_id = resolve(typed, session_ids(state), "session", "session.list")
    if session := state.session(session_id):
        return session
    raise Refusal(f"the file of session {session_id} cannot be read; restore it with git")


def session_json(session: Session) -> Json:
    """Return all of a session's fields as JSON, also those at their defaults, and its hit rate."""
    return to_json(session, defaults=True) | {"cache_hit_rate": session.cache_hit_rate}


def _cost(session: Session) -> str:
    if session.cost_usd is None:
        return "unknown" if session.tokens else "-"
    return f"${session.cost_usd:.2f}" if session.cost_usd >= 0.1 else f"${session.cost_usd:.4f}"


def _took(session: Session, now: datetime) -> str:
    return rough_duration((session.ended_at or now) - session.started_at)


def session_table(sessions: Iterable[Session], now: datetime, terminal: Terminal) -> list[str]:
    """Return the table of `hermit session.list`, with one row for each session."""
    rows = []
    for each in sessions:
        figures = (_took(each, now), _cost(each), share(each.cache_hit_rate))
        rows.append((each.id, each.outcome or "running", *figures, each.card))
    heading = ("SESSION", "OUTCOME", "TOOK", "COST", "HITS", "CARD")
    return terminal.table([heading, *rows], header=True) if rows else ["No sessions yet."]


def run_lines(sessions: list[Session], now: datetime, terminal: Terminal) -> list[str]:
    """Return the text of `hermit card.runs`: each session's outcome, error and summary."""
    lines = []
    for session in sessions:
        facts = [session.id, session.profile, session.outcome or "running", _took(session, now)]
        facts += [_cost(session)] if session.tokens or session.cost_usd else []
        if session.cache_hit_rate is not None:
            facts.append(f"{share(session.cache_hit_rate)} cache hits")
        facts += [f"on {session.node}"] if session.node else []
        lines.append(terminal.paint("  ".join(facts), "bold"))
        message = session.error or session.question
        if message and session.permission and not session.error:
            lines += terminal.block(message, "    ")  # a command's line ends matter
        elif message:
            lines += terminal.wrap(message, "    ", most=6)
        if session.summary and last_line(session.summary) not in (message or ""):
            lines += terminal.block(session.summary, "    ")[-12:]
        for remark in session.remarks:
            lines += terminal.wrap(f"[hermit] {remark}", "    ", most=3)
        if session.refused:
            lines += terminal.wrap(f"[hermit] {advice(session.refused)}", "    ", most=6)
        for reason in session.not_kept:
            lines += terminal.wrap(f"[hermit] not kept: {reason}", "    ")
    return lines


def session_lines(session: Session, terminal: Terminal) -> list[str]:
    """Return the text of `hermit session.show`, which lists every field that is set."""
    lines = []
    for name, value in to_json(session).items():
        if isinstance(value, list):
            lines += [f"{name}:", *(x for item in value for x in terminal.wrap(f"- {item}", "  "))]
        elif isinstance(value, dict):
            lines.append(
                f"{name}: " + ", ".join(f"{count:,} {key}" for key, count in value.items())
            )
        elif "\n" in str(value):
            lines += [f"{name}:", *terminal.block(value)]
        else:
            lines += terminal.block(f"{name}: {value}", "")
        if name == "tokens":
            lines.append(f"cache_hit_rate: {share(session.cache_hit_rate)}")
    return lines
