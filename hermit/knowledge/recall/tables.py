"""Defines the SQLite tables of the full-text index, and writes and queries them."""

import sqlite3
from collections.abc import Iterable
from datetime import UTC, datetime

from hermit.model.knowledge.recall import Hit, RecallQuery, RecallRecord, RecordType
from hermit.model.knowledge.search_words import GAP, Terms, other_spellings, spaced
from hermit.model.text import one_line, printable

# Raise it when the tables, or the text that goes into them, change.
VERSION = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE folders (path TEXT PRIMARY KEY, stamp TEXT, size INTEGER, folders TEXT);
CREATE TABLE files (folder TEXT, name TEXT, stamp TEXT, PRIMARY KEY (folder, name)) WITHOUT ROWID;
CREATE TABLE records (number INTEGER PRIMARY KEY, path TEXT, kind TEXT, id TEXT, at REAL);
CREATE INDEX records_by_path ON records (path);
CREATE VIRTUAL TABLE words USING fts5 (
    title, text, other, tokenize = "porter unicode61 remove_diacritics 2"
);
PRAGMA user_version = {VERSION};
COMMIT;
"""
# Of equal scores the later entry wins, which is the newer record unless the index was rebuilt.
_BEST = """
SELECT number, path, kind, id, at FROM records JOIN (
    SELECT rowid AS found, bm25(words, 3.0, 1.0, 1.0) AS score FROM words(:match)
    WHERE NOT :is_filtered OR EXISTS (
        SELECT 1 FROM records
        WHERE number = words.rowid AND at BETWEEN :since AND :until AND instr(:kinds, kind)
    )
    ORDER BY score, found DESC LIMIT :limit
) ON number = found ORDER BY score, at DESC
"""
_SHOWN = "SELECT title, snippet(words, 1, '', '', '…', ?) FROM words(?) WHERE rowid = ?"
_SNIPPET_WORDS, _SNIPPET_CHARACTERS = 28, 60


def put(database: sqlite3.Connection, path: str, records: Iterable[RecallRecord]) -> None:
    """Replace a file's records in the index with these."""
    old = database.execute("SELECT number FROM records WHERE path = ?", (path,)).fetchall()
    database.executemany("DELETE FROM words WHERE rowid = ?", old)
    database.executemany("DELETE FROM records WHERE number = ?", old)
    for record in records:
        row = (path, record.kind, printable(record.id), record.at.timestamp())
        number = database.execute("INSERT INTO records VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
        title, text = spaced(printable(record.title)), spaced(printable(record.text))
        other = f"{spaced(row[2])} {other_spellings(f'{title} {text}')}"
        database.execute(
            "INSERT INTO words (rowid, title, text, other) VALUES (?, ?, ?, ?)",
            (number, title, text, other),
        )


def find(database: sqlite3.Connection, question: RecallQuery, terms: Terms) -> list[Hit]:
    """Return the records that match a query, best first."""
    match = _any_of(terms.subject)
    if terms.framing:
        match = f"({match}) AND ({_any_of(terms.subject + terms.framing)})"
    wanted = {
        "match": match,
        "is_filtered": bool(question.since or question.until or question.kinds),
        "since": question.since.timestamp() if question.since else float("-inf"),
        "until": question.until.timestamp() if question.until else float("inf"),
        "kinds": " ".join(question.kinds or RecordType),
        "limit": question.limit,
    }
    best = database.execute(_BEST, wanted).fetchall()
    length = _SNIPPET_CHARACTERS if GAP in match else _SNIPPET_WORDS
    hits = []
    for number, path, kind, id, at in best:
        title, snippet = database.execute(_SHOWN, (length, match, number)).fetchone()
        hit = Hit(
            kind=RecordType(kind),
            id=id,
            path=path,
            title=one_line(title, 200),
            snippet=one_line(snippet, 600) or one_line(title, 600),
            at=datetime.fromtimestamp(at, UTC),
            terms=sum(_has(database, number, term) for term in terms.subject),
        )
        hits.append(hit)
    return hits


def _any_of(terms: Iterable[str]) -> str:
    """Return an FTS5 query that matches any of the terms.

    A term has only letters, digits and spaces, so inside quotes it needs no escaping.
    """
    return " OR ".join(f'"{term}"' for term in terms)


def _has(database: sqlite3.Connection, number: int, term: str) -> bool:
    found = database.execute("SELECT 1 FROM words(?) WHERE rowid = ?", (_any_of([term]), number))
    return found.fetchone() is not None
