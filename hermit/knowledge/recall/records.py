"""Extracts the searchable text from a home's files, for the full-text index.

Values are picked out by their keys, and not parsed as YAML. That is many times faster, which a
rebuild needs, and it also works on a broken file.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from hermit.model.errors import Unreadable
from hermit.model.knowledge.recall import RecallRecord, RecordType
from hermit.store.layout import MEMORY, PROPOSALS, SESSIONS, FileRole, classify_path
from hermit.store.yaml.page_text import PageParts, first_heading, place_of_page, split

_SESSION_TEXT_KEYS = (
    *("summary", "question", "error", "findings", "lessons", "blockers", "progress", "answer"),
    "denials",
)
_SETTINGS = ("title", "log", "key", "assignee", "priority", "workspace", "created", "updated")
_KEY = re.compile(r"""^["']?([\w-]+)["']?[ \t]*:(?=\s|\Z)[ \t]*(?:[|>][-+\d]*$)?""", re.MULTILINE)
_QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_LOGGED_TEXT = re.compile(rf'\btext"?: ({_QUOTED}|[^\n}}]+)')
_LOGGED_TIME = re.compile(r"""\bat"?: ["']?([\dT:.+Z-]+)""")
_NOT_PROSE = re.compile(r"<!--.{0,5000}?-->|^#+ ", re.MULTILINE | re.DOTALL)
_ITEM = re.compile(rf"^[ \t]*(?:- +)?({_QUOTED}[ \t]*$)?", re.MULTILINE)


def source_of(path: str) -> RecordType | None:
    """Return the type of record that a file holds, or None if the file is not searched.

    A chat log's path is absolute, since it lies outside the home.
    """
    if path.startswith("/"):
        return RecordType.CHAT if re.search(r"/\d{4}-\d\d\.jsonl$", path) else None
    role = classify_path(path).role
    if role is FileRole.CARD:
        return RecordType.CARD
    if role in (FileRole.IGNORED, FileRole.STRAY):
        return None
    if path == MEMORY or place_of_page(path):
        return RecordType.KNOWLEDGE
    if not path.lower().endswith((".yaml", ".yml")):
        return None
    if path.startswith(SESSIONS + "/"):
        return RecordType.SESSION
    return RecordType.PROPOSAL if path.startswith(PROPOSALS + "/") else None


def records_in(
    kind: RecordType, path: str, data: bytes, saved_at: datetime
) -> Iterator[RecallRecord]:
    """Yield the searchable records in a file: one for each exchange of a chat, otherwise one."""
    text = re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data), errors="replace"))
    name = path.rpartition("/")[2].rpartition(".")[0]
    if kind is RecordType.CHAT:
        yield from _exchanges(text, saved_at)
    elif kind is RecordType.KNOWLEDGE:
        place = place_of_page(path)
        yield _page(place[1] if place else name, text, saved_at)
    elif kind is RecordType.SESSION:
        yield _session(name, _values(text), saved_at)
    else:
        yield _card_or_proposal(kind, name, text, saved_at)


def _values(text: str) -> dict[str, str]:
    """Return the raw text of each top-level key of a YAML or JSON file."""
    with suppress(ValueError, RecursionError):
        if text.lstrip().startswith("{"):
            pairs = json.loads(text).items()
            return {key.lower(): json.dumps(value, ensure_ascii=False) for key, value in pairs}
    _, *parts = _KEY.split(text)
    return {key.lower(): value for key, value in zip(parts[::2], parts[1::2], strict=True)}


def _unquoted(text: str) -> str:
    with suppress(ValueError):
        if text.startswith('"'):
            return str(json.loads(text))
    return text


def _prose(value: str) -> str:
    return _ITEM.sub(lambda line: _unquoted(line[1] or ""), value).strip()


def _moment(typed: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat((typed or "").strip().strip("\"'"))
        return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def _card_or_proposal(kind: RecordType, name: str, text: str, saved_at: datetime) -> RecallRecord:
    values = _values(text)
    log = values.get("log", "")
    texts = [_prose(value) for key, value in values.items() if key not in _SETTINGS]
    texts += map(_unquoted, _LOGGED_TEXT.findall(log))
    times = filter(None, map(_moment, _LOGGED_TIME.findall(log)))
    return RecallRecord(
        kind=kind,
        id=name,
        title=_prose(values.get("title", "")),
        text="\n".join(texts) if values else text,
        at=max(times, default=saved_at),
    )


def _session(name: str, values: dict[str, str], saved_at: datetime) -> RecallRecord:
    return RecallRecord(
        kind=RecordType.SESSION,
        id=name,
        title=f"{_prose(values.get('card', ''))}: {_prose(values.get('outcome', 'running'))}",
        text="\n".join(_prose(values[key]) for key in _SESSION_TEXT_KEYS if key in values),
        at=_moment(values.get("ended_at")) or _moment(values.get("started_at")) or saved_at,
    )


def _page(name: str, text: str, saved_at: datetime) -> RecallRecord:
    try:
        parts = split(text)
    except Unreadable:
        parts = PageParts("", "", "", text)
    values = _values(parts.front)
    about = [_prose(value) for key, value in values.items() if key not in _SETTINGS]
    return RecallRecord(
        kind=RecordType.KNOWLEDGE,
        id=name,
        title=_prose(values.get("title", "")) or first_heading(parts.body) or name,
        text="\n".join([_NOT_PROSE.sub("", parts.body), *about]),
        at=_moment(values.get("updated")) or _moment(values.get("created")) or saved_at,
    )


def _exchanges(text: str, saved_at: datetime) -> Iterator[RecallRecord]:
    for line in text.split("\n"):
        # A kill can leave half a line.
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            exchange = json.loads(line)
            yield RecallRecord(
                kind=RecordType.CHAT,
                id=str(exchange["card"]),
                title=str(exchange["said"])[:200],
                text=f"{exchange['said']}\n{exchange['answer']}",
                at=_moment(str(exchange.get("at"))) or saved_at,
            )
