"""Formats `hermit status`: the watcher, the holds, what runs and what needs the operator."""

from collections import Counter
from dataclasses import asdict

from hermit.model.cards.events import Status
from hermit.model.fields.field_types import Json, to_json
from hermit.model.fields.time_format import format_time, rough_duration
from hermit.model.text import byte_size, counted
from hermit.store.local import cleanup_state
from hermit.store.local.cleanup_state import Kept
from hermit.system.terminal import Terminal, shorten
from hermit.views.board_view import CardFilter, heading_lines, paragraphs, selected, why_json
from hermit.views.notice_view import newest_lines
from hermit.views.overview import Overview

_MOST_RUNNING, _MOST_WAITING = 4, 3
SEE_KEPT = "hermit board.gc"


def _counts(overview: Overview) -> dict[str, int]:
    counts = Counter(entry.status for entry in overview.board.cards.values() if not entry.is_chat)
    counts[Status.ARCHIVED] += overview.state.cards.unread_count
    return {status: counts[status] for status in Status}


def status_json(overview: Overview) -> Json:
    """Return the home's status as JSON, without shortening any list."""
    board, watcher = overview.board, overview.watcher
    waiting = overview.needing_operator(selected(board, CardFilter()))
    return {
        "home": board.root,
        "watcher": {"running": watcher is not None, "pid": watcher and watcher.pid},
        "holds": [why_json(hold) for hold in overview.holds()],
        "counts": _counts(overview),
        "max_workers": board.config.max_workers,
        "running": [
            {
                "session": session.id,
                "card": session.card,
                "profile": session.profile,
                "started_at": format_time(session.started_at),
                "progress": session.progress[-1] if session.progress else None,
                "cost_usd": session.cost_usd,
            }
            for session in board.live.values()
        ],
        "needs_you": [{"id": e.id, "status": e.status} | why_json(why) for e, why in waiting],
        "problems": [asdict(problem) for problem in overview.problems()],
        "kept": to_json(cleanup_state.kept(overview.state.home), defaults=True),
        "notices": [to_json(notice, defaults=True) for notice in overview.notices()],
    }


def status_lines(overview: Overview, terminal: Terminal) -> list[str]:
    """Return the home's status as text, shortened to fit one screen."""
    counts = [f"{count:,} {status}" for status, count in _counts(overview).items() if count]
    attention = [_needs_you(overview, terminal), _problems(overview, terminal)]
    attention.append(newest_lines(overview.notices(), terminal))
    attention.append(_kept(overview, terminal))
    all_clear = not any(attention) and not overview.holds()
    return paragraphs(
        [
            heading_lines(overview, terminal),
            terminal.wrap(", ".join(counts) or "No cards yet."),
            _running(overview, terminal),
            *attention,
            ["Nothing needs you."] * all_clear,
        ]
    )


def kept_text(kept: Kept) -> str:
    """Return the sentence that says how much the cleanup leaves to the operator."""
    where = counted(kept.count, "place")
    return f"the last cleanup kept {byte_size(kept.bytes)} in {where}, for you to look at"


def _kept(overview: Overview, terminal: Terminal) -> list[str]:
    kept = cleanup_state.kept(overview.state.home)
    if not kept.is_much:
        return []
    lines = [terminal.paint("DISK", "yellow"), *terminal.wrap(kept_text(kept), "  ")]
    return lines + terminal.fix(SEE_KEPT, "    ")


def _title(name: str, count: int, most: int, listing: str, style: str, terminal: Terminal) -> str:
    rest = terminal.paint(f"  all: hermit {listing}", "dim") if count > most else ""
    return terminal.paint(f"{name} ({count:,})", style) + rest


def _running(overview: Overview, terminal: Terminal) -> list[str]:
    rows = []
    for session in overview.board.live.values():
        took = rough_duration(overview.now - session.started_at)
        cost = f"${session.cost_usd:.2f}" if session.cost_usd else ""
        progress = session.progress[-1] if session.progress else ""
        state = f"ended: {session.outcome}" if session.outcome else progress
        rows.append((session.card, session.profile, took, cost, state))
    title = _title("RUNNING", len(rows), _MOST_RUNNING, "session.list --live", "bold", terminal)
    return [title, *terminal.table(rows[:_MOST_RUNNING], "  ")] if rows else []


def _needs_you(overview: Overview, terminal: Terminal) -> list[str]:
    waiting = overview.needing_operator(selected(overview.board, CardFilter()))
    lines = [_title("NEEDS YOU", len(waiting), _MOST_WAITING, "board.show", "yellow", terminal)]
    for entry, why in waiting[:_MOST_WAITING]:
        lines += terminal.wrap(f"{shorten(entry.id, 30)}: {why.cause}", "  ", most=1)
        lines += terminal.fix(why.fix, "    ")
    return lines if waiting else []


def _problems(overview: Overview, terminal: Terminal) -> list[str]:
    problems = overview.problems()
    if not problems:
        return []
    title = _title("PROBLEMS", len(problems), 0, "board.check", "red", terminal)
    return [title, *terminal.wrap(str(problems[0]), "  ", most=1)]
