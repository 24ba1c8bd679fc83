"""Exports the whole board, including archived cards, as JSON or CSV."""

import csv
import io
import re
from dataclasses import asdict

from hermit.model.cards.card import Entry
from hermit.model.cards.events import Status
from hermit.model.fields.field_types import Json, to_json
from hermit.model.fields.time_format import format_time
from hermit.model.text import decoded
from hermit.store.layout import classify_path
from hermit.store.scan.home_state import HomeState
from hermit.system.display import shown_data
from hermit.views.card_view import card_json

_COLUMNS = (
    *("id", "title", "status", "assignee", "priority", "parents", "tags", "created_at"),
    *("done_at", "sessions", "cost_usd", "run", "body", "problem"),
)
# The start of a formula. Spreadsheets skip leading space, and some accept full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff\u200b]*[-=+@\uff0d\uff1d\uff0b\uff20]")


def _entries(state: HomeState) -> list[Entry]:
    state.cards.load(state.cards.ids)
    return sorted(state.board.cards.values(), key=lambda each: each.id)


def board_as_json(state: HomeState) -> Json:
    """Return every card with its sessions and its file's text, and every unreadable card."""

    def whole(entry: Entry) -> Json:
        sessions = [to_json(each) for each in state.sessions_of(entry)]
        more = {"own": entry.card.own, "sessions": sessions, "text": _text_of(state, entry.path)}
        return card_json(state.board, entry) | more

    cards = list(map(whole, _entries(state)))
    broken = sorted(state.board.broken_cards.items())
    unreadable = [{"id": id, **asdict(p), "text": _text_of(state, p.path)} for id, p in broken]
    return {"home": state.board.root, "cards": cards, "unreadable": unreadable}


def _text_of(state: HomeState, path: str) -> str | None:
    file = state.snapshot.files.get(path)
    if file is None or file.fault:
        return None
    return decoded(state.index.content(file).data, errors="backslashreplace")


def board_as_csv(state: HomeState) -> str:
    """Return a CSV table with one row for each card, including unreadable ones."""
    rows = [_row(state, entry) for entry in _entries(state)]
    for id, problem in sorted(state.board.broken_cards.items()):
        rows.append(
            {"id": id, "status": classify_path(problem.path).status, "problem": str(problem)}
        )
    rows, text = shown_data(rows), io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows({name: as_cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _row(state: HomeState, entry: Entry) -> Json:
    card, created = entry.card, entry.tally.created
    done = [each.at for each in card.log if each.to is Status.DONE and entry.tally.was_done]
    costs = [each.cost_usd for each in card.log if each.session and each.cost_usd is not None]
    return {
        "id": entry.id,
        "title": card.title,
        "status": entry.status,
        "assignee": state.board.assignee(card),
        "priority": card.priority,
        "parents": ", ".join(card.parents),
        "tags": ", ".join(card.tags),
        "created_at": created and format_time(created.at),
        "done_at": format_time(done[-1]) if done else None,
        "sessions": len(card.sessions),
        "cost_usd": round(sum(costs), 6) if costs else None,
        "run": card.run,
        "body": card.body,
    }


def as_cell(value: object) -> object:
    """Return a value for a CSV cell, escaped so that a spreadsheet cannot run it as a formula.

    A leading apostrophe makes a spreadsheet take the rest as text.
    """
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
