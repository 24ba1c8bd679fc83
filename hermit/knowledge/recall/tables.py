"""Defines the SQLite tables of the full-text index, and writes and queries them."""

import json
import sqlite3
from collections.abc import Iterable
from datetime import UTC, datetime
from hashlib import blake2b

from hermit.model.knowledge.recall import Hit, RecallQuery, RecallRecord, RecordType
from hermit.model.knowledge.search_words import GAP, Terms, other_spellings, spaced
from hermit.model.text import one_line, printable
from hermit.system.display import shown

# Raise it when the tables, or the text that goes into them, change.
VERSION = 2
SCHEMA = f"""
BEGIN;
CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE folders (path TEXT PRIMARY KEY, stamp TEXT, size INTEGER, folders TEXT);
CREATE TABLE files (folder TEXT, name TEXT, stamp TEXT, PRIMARY KEY (folder, name)) WITHOUT ROWID;
CREATE TABLE records (
    number INTEGER PRIMARY KEY, path TEXT, kind TEXT, id TEXT COLLATE NOCASE, at REAL,
    digest INTEGER  -- of its text, by which its vectors are found
);
CREATE INDEX records_by_id ON records (id);
CREATE INDEX records_by_path ON records (path);
CREATE VIRTUAL TABLE words USING fts5 (
    title, text, other, tokenize = "porter unicode61 remove_diacritics 2"
);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_WITHIN_FILTERS = "at BETWEEN :since AND :until AND instr(:kinds, kind)"
# Of equal scores the later entry wins, which is the newer record unless the index was rebuilt.
_BEST = f"""
SELECT number FROM records JOIN (
    SELECT rowid AS found, bm25(words, 3.0, 1.0, 1.0) AS score FROM words(:match)
    WHERE NOT :is_filtered OR EXISTS (
        SELECT 1 FROM records WHERE number = words.rowid AND {_WITHIN_FILTERS}
    )
    ORDER BY score, found DESC LIMIT :limit
) ON number = found ORDER BY score, at DESC
"""
_NEWEST = """
SELECT number FROM records WHERE number IN (SELECT value FROM json_each(?))
ORDER BY kind = 'knowledge' DESC, at DESC LIMIT ?
"""
_RECORD = """
SELECT kind, id, at, title, text FROM records JOIN words ON words.rowid = number WHERE number = ?
"""
_SNIPPET = "SELECT snippet(words, 1, '', '', '…', ?) FROM words(?) WHERE rowid = ?"
_SNIPPET_WORDS, _SNIPPET_CHARACTERS = 28, 60


def put(database: sqlite3.Connection, path: str, records: Iterable[RecallRecord]) -> None:
    """Replace a file's records in the index with these."""
    old = database.execute("SELECT number FROM records WHERE path = ?", (path,)).fetchall()
    database.executemany("DELETE FROM words WHERE rowid = ?", old)
    database.executemany("DELETE FROM records WHERE number = ?", old)
    for record in records:
        id = printable(record.id)
        title, text = spaced(printable(record.title)), spaced(printable(record.text))
        row = (path, record.kind, id, record.at.timestamp(), _digest(record.kind, title, text))
        number = database.execute("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        other = f"{spaced(id)} {other_spellings(f'{title} {text}')}"
        database.execute(
            "INSERT INTO words (rowid, title, text, other) VALUES (?, ?, ?, ?)",
            (number, title, text, other),
        )


def _digest(*parts: str) -> int:
    hashed = blake2b("\0".join(parts).encode(), digest_size=8).digest()
    return int.from_bytes(hashed, signed=True)


def find(database: sqlite3.Connection, question: RecallQuery, terms: Terms) -> list[Hit]:
    """Return the records that match a query's words, best first."""
    return [hit(database, number, terms) for number in best(database, question, terms)]


def best(database: sqlite3.Connection, question: RecallQuery, terms: Terms) -> list[int]:
    """Return the numbers of the records that match the terms, best first."""
    wanted = _filters(question) | {"match": _match(terms), "limit": question.limit}
    return [number for (number,) in database.execute(_BEST, wanted)]


def hit(database: sqlite3.Connection, number: int, terms: Terms, snippet: str = "") -> Hit:
    """Return a record as a result. By default, its snippet is the passage that has the terms."""
    (path,) = database.execute("SELECT path FROM records WHERE number = ?", (number,)).fetchone()
    record = record_of(database, number)
    # Redact before any cut, or half of a secret could stay.
    title, text = shown(record.title), shown(record.text)
    if text != record.text:
        snippet = text
        title = text if record.kind is RecordType.CHAT else title  # which was cut from the text
    elif not snippet:
        match = _match(terms)
        length = _SNIPPET_CHARACTERS if GAP in match else _SNIPPET_WORDS
        (snippet,) = database.execute(_SNIPPET, (length, match, number)).fetchone() or ("",)
    return Hit(
        kind=record.kind,
        id=record.id,
        path=path,
        title=one_line(title, 200),
        snippet=one_line(snippet, 600) or one_line(title, 600),
        at=record.at,
        terms=sum(has(database, number, term) for term in terms.subject),
    )


def has(database: sqlite3.Connection, number: int, term: str) -> bool:
    """Return whether a record contains a term."""
    found = database.execute("SELECT 1 FROM words(?) WHERE rowid = ?", (_any_of([term]), number))
    return found.fetchone() is not None


def count_with(database: sqlite3.Connection, term: str) -> int:
    """Return how many records contain a term."""
    return int(database.execute("SELECT count(*) FROM words(?)", (_any_of([term]),)).fetchone()[0])


def with_id(database: sqlite3.Connection, id: str) -> list[int]:
    """Return the numbers of the records that have this id, in any letter case."""
    found = database.execute("SELECT number FROM records WHERE id = ?", (printable(id),))
    return [number for (number,) in found]


def digests(database: sqlite3.Connection, question: RecallQuery | None = None) -> dict[int, int]:
    """Return each record's digest by its number, for all records or those within the filters."""
    query = f"SELECT number, digest FROM records WHERE NOT :is_filtered OR {_WITHIN_FILTERS}"
    return dict(database.execute(query, _filters(question or RecallQuery(text=""))))


def newest(database: sqlite3.Connection, numbers: Iterable[int], limit: int) -> list[int]:
    """Return the newest of these records, but with the memory and pages before all others."""
    return [number for (number,) in database.execute(_NEWEST, (json.dumps([*numbers]), limit))]


def record_of(database: sqlite3.Connection, number: int) -> RecallRecord:
    """Return a record as it was put into the index."""
    kind, id, at, title, text = database.execute(_RECORD, (number,)).fetchone()
    return RecallRecord(
        kind=RecordType(kind),
        id=id,
        title=title.replace(GAP, ""),
        text=text.replace(GAP, ""),
        at=datetime.fromtimestamp(at, UTC),
    )


def _filters(question: RecallQuery) -> dict[str, object]:
    return {
        "is_filtered": bool(question.since or question.until or question.kinds),
        "since": question.since.timestamp() if question.since else float("-inf"),
        "until": question.until.timestamp() if question.until else float("inf"),
        "kinds": " ".join(question.kinds or RecordType),
    }


def _match(terms: Terms) -> str:
    match = _any_of(terms.subject)
    return f"({match}) AND ({_any_of(terms.subject + terms.framing)})" if terms.framing else match


def _any_of(terms: Iterable[str]) -> str:
    """Return an FTS5 query that matches any of the terms.

    A term has only letters, digits and spaces, so inside quotes it needs no escaping.
    """
    return " OR ".join(f'"{term}"' for term in terms)
