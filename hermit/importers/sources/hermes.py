"""Reads a Hermes Kanban database for an import."""

import os
import sqlite3
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from hermit.importers.batch import (
    ImportBatch,
    ImportedAttachment,
    ImportedCard,
    ImportedComment,
    ImportedRun,
    Progress,
    fingerprint,
    with_progress,
)
from hermit.importers.sources.source_files import saved_at, secrets_in
from hermit.importers.sources.sqlite_copy import opened_copy
from hermit.importers.sources.values import (
    facts_of,
    json_object,
    moment,
    parsed_json,
    prose,
    text_of,
    whole,
    word,
    words,
)
from hermit.model.cards.card import WORKTREE, Card
from hermit.model.cards.events import EventType, Status
from hermit.model.errors import Refusal, Unreadable
from hermit.model.text import counted, one_line

Row = dict[str, object]

_PARTS = ("comments", "runs", "events", "attachments")
_STATUSES = {
    **dict.fromkeys(("todo", "ready", "running"), Status.TODO),
    "scheduled": Status.BLOCKED,  # Hermes gives it no time, and waits for a person
    **{name: Status(name) for name in ("triage", "blocked", "review", "done", "archived")},
}
_OUTCOMES = {
    **{name: EventType(name) for name in ("completed", "blocked", "crashed", "timed_out", "stale")},
    **{name: EventType(name) for name in ("rate_limited", "spawn_failed", "failed")},
    "gave_up": EventType.FAILED,
}
_HOLDS = ("blocked", "block_loop_detected", "scheduled", "gave_up", "spawn_auto_blocked")
_LIVE = "claim_lock claim_expires worker_pid last_heartbeat_at current_run_id"
_MAPPED_KEYS = f"""id title body status priority created_at started_at completed_at result skills
    idempotency_key max_runtime_seconds model_override max_retries goal_mode tenant {_LIVE}"""
_MAPPED_RUN_KEYS = f"task_id status started_at ended_at summary error {_LIVE}"
_GOAL = "All that the card's title and body ask for is done."


def read(database: Path, progress: Progress) -> ImportBatch:
    """Read the cards of a Hermes Kanban database, with their links, comments, runs and files."""
    batch = ImportBatch(tool="Hermes Kanban", place=fingerprint(database))
    with opened_copy(database) as connection:
        tables = _tables(connection, database, batch)
    is_named_board = database.match("*/kanban/boards/*/*")
    batch.secrets += secrets_in(database.parents[3 if is_named_board else 0] / ".env")
    reader = _RowConverter(database, tables, batch)
    for number, row in enumerate(with_progress(tables["tasks"], "reading cards", progress), 1):
        id = word(row.get("id"))
        with batch.reading(id or f"tasks, row {number}", card=id):
            reader.add(row)
    reader.link()
    reader.warn_of_leftovers()
    return batch


def _tables(
    connection: sqlite3.Connection, database: Path, batch: ImportBatch
) -> dict[str, list[Row]]:
    try:
        listed = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        present = {name for (name,) in listed}
    except sqlite3.DatabaseError as error:
        raise Refusal(f"{database} cannot be read ({error}); import a backup of it") from None
    if not {"tasks", "task_links"} <= present:
        raise Refusal(f"{database} is a database, but no Hermes Kanban board; give its kanban.db")
    tables: dict[str, list[Row]] = defaultdict(list)
    wanted = ["tasks", "task_links", "kanban_notify_subs", *(f"task_{part}" for part in _PARTS)]
    for table in (each for each in wanted if each in present):
        with batch.reading(table):
            try:
                cursor = connection.execute(f"SELECT * FROM {table} ORDER BY rowid")
                columns = [column[0] for column in cursor.description]
                for values in cursor:
                    tables[table].append(dict(zip(columns, values, strict=True)))
            except sqlite3.DatabaseError as error:
                raise Unreadable(f"{error}, after {counted(len(tables[table]), 'row')}") from None
    return tables


class _RowConverter:
    """A converter from the rows of a Hermes database to the cards of a batch."""

    def __init__(self, database: Path, tables: dict[str, list[Row]], batch: ImportBatch) -> None:
        self._folder, self._saved_at = database.parent, saved_at(database)
        self._tables, self._batch = tables, batch
        self._cards: dict[str, ImportedCard] = {}
        self._parts: dict[tuple[str, str], list[Row]] = defaultdict(list)
        for part in _PARTS:
            for row in tables[f"task_{part}"]:
                self._parts[text_of(row.get("task_id")), part].append(row)

    def add(self, row: Row) -> None:
        id, title, source_status = (
            text_of(row.get("id")),
            prose(row.get("title")),
            word(row.get("status")),
        )
        if not id.strip() or title is None:
            raise Unreadable("it has no id, or no title")
        if id in self._cards:
            raise Unreadable("an earlier card has the same id")
        if source_status.lower() not in _STATUSES:
            self._batch.warn(id, f"its status {source_status!r} is unknown, so it stays in triage/")
        target_status = _STATUSES.get(source_status.lower(), Status.TRIAGE)
        created_at = moment(row.get("created_at"))
        if created_at is None:
            self._batch.warn(id, "its time cannot be read, so it has that of the database")
        created_at = created_at or self._saved_at
        own = fingerprint("hermes", id, row.get("created_at"))
        comments, runs, events, attachments = (self._parts.pop((id, p), []) for p in _PARTS)
        done_at = moment(row.get("completed_at")) if target_status is Status.ARCHIVED else None
        if target_status is Status.DONE:
            done_at = moment(row.get("completed_at")) or created_at
        self._cards[id] = ImportedCard(
            fingerprints=(own,),
            id=id,
            card=_card(row, title),
            source_status=source_status,
            target_status=target_status,
            created_at=created_at,
            done_at=done_at,
            note=prose(row.get("result"))
            if done_at
            else _why_held(row, target_status, events, runs),
            comments=tuple(filter(None, (_comment(own, c, created_at) for c in comments))),
            runs=tuple(_run(own, each, events, created_at) for each in runs),
            attachments=tuple(filter(None, (self._attachment(own, id, a) for a in attachments))),
            facts=_facts(row, is_done=done_at is not None),
        )

    def _attachment(self, card: bytes, id: str, row: Row) -> ImportedAttachment | None:
        """Return the attachment that a row names, or warn and return None if it is missing.

        A row could name any file on the machine, so only the board's own folder is searched.
        """
        name = Path(text_of(row.get("stored_path")).replace("\0", "")).name
        for folder in (self._folder / "attachments", self._folder / "kanban" / "attachments"):
            file = folder / id.replace("\0", "") / name
            if os.path.isfile(file) and file.resolve().is_relative_to(folder):
                at = moment(row.get("created_at")) or self._saved_at
                return ImportedAttachment(
                    fingerprint=fingerprint(card, "file", row.get("id"), name), at=at, file=file
                )
        self._batch.warn(id, f"its attachment {word(row.get('filename'))} is not beside the board")
        return None

    def link(self) -> None:
        """Add all the cards to the batch, each with its parents."""
        parents = defaultdict(list)
        for row in self._tables["task_links"]:
            parent, child = text_of(row.get("parent_id")), text_of(row.get("child_id"))
            if parent in self._cards and child in self._cards:
                parents[child].append(self._cards[parent].fingerprints[0])
            else:
                self._batch.warn(child, f"its link to {parent} is left out: one of them is missing")
        self._batch.cards += (replace(c, parents=(*parents[id],)) for id, c in self._cards.items())

    def warn_of_leftovers(self) -> None:
        """Warn about the rows that were not imported."""
        for (id, part), rows in self._parts.items():
            if part != "events":
                self._batch.warn(id, f"there is no such card for {counted(len(rows), part[:-1])}")
        if events := self._tables["task_events"]:
            kept = "only block reasons and progress notes are kept"
            self._batch.warn("task_events", f"of {counted(len(events), 'event')}, {kept}")
        if chats := self._tables["kanban_notify_subs"]:
            message = f"{counted(len(chats), 'subscription')} left out; see `hermit channel.setup`"
            self._batch.warn("kanban_notify_subs", message)


def _card(row: Row, title: str) -> Card:
    places = {"worktree": WORKTREE, "dir": text_of(row.get("workspace_path")).strip()}
    skills = parsed_json(row.get("skills")) or row.get("skills")
    return Card(
        title=title,
        body=prose(row.get("body")),
        assignee=word(row.get("assignee")).lower() or None,
        priority=whole(row.get("priority")),
        tags=words(row.get("tenant")),
        workspace=places.get(word(row.get("workspace_kind"))) or None,
        model=word(row.get("model_override")) or None,
        skills=() if skills == "[]" else words(skills),
        goal=_GOAL if whole(row.get("goal_mode")) else None,
        failure_limit=max(whole(row.get("max_retries")), 0) or None,
        max_runtime=float(max(whole(row.get("max_runtime_seconds")), 0)) or None,
        key=prose(row.get("idempotency_key")),
    )


def _facts(row: Row, *, is_done: bool) -> dict[str, str | tuple[str, ...]]:
    given = {name: value for name, value in row.items() if value != 0}
    facts = facts_of(given, without=f"{_MAPPED_KEYS} assignee workspace_kind")
    result = None if is_done else prose(row.get("result"))
    return facts | {"result": result} if result else facts


def _why_held(row: Row, target_status: Status, events: list[Row], runs: list[Row]) -> str | None:
    """Return the reason that Hermes recorded for a card that is blocked or in triage."""
    if target_status not in (Status.BLOCKED, Status.TRIAGE):
        return None
    holds = [json_object(each.get("payload")) for each in events if each.get("kind") in _HOLDS]
    reasons = [hold.get("reason") or hold.get("error") for hold in holds[-1:]]
    reasons += [run.get("summary") for run in runs[-1:]]
    reasons += [row.get("last_failure_error"), row.get("last_spawn_error")]
    return next(filter(None, map(prose, reasons)), None)


def _comment(card: bytes, row: Row, default_time: datetime) -> ImportedComment | None:
    text = prose(row.get("body"))
    if text is None:
        return None
    return ImportedComment(
        fingerprint=fingerprint(card, "comment", row.get("id"), row.get("created_at"), text),
        at=moment(row.get("created_at")) or default_time,
        author=word(row.get("author")),
        text=text,
    )


def _run(card: bytes, row: Row, events: list[Row], default_time: datetime) -> ImportedRun:
    started_at = moment(row.get("started_at")) or default_time
    ending = word(row.get("outcome"))
    outcome = _OUTCOMES.get(ending, EventType.INTERRUPTED)
    if json_object(row.get("metadata")).get("protocol_violation"):
        outcome = EventType.PROTOCOL_VIOLATION
    beats = (e for e in events if e.get("kind") == "heartbeat" and e.get("run_id") == row.get("id"))
    notes = (one_line(text_of(json_object(each.get("payload")).get("note"))) for each in beats)
    last_seen = moment(row.get("ended_at") or row.get("last_heartbeat_at"))
    return ImportedRun(
        # A run that has ended since the last import is new again, so that its end is not missed.
        fingerprint=fingerprint(card, "run", row.get("id"), row.get("started_at"), ending),
        worker=word(row.get("profile")),
        started_at=started_at,
        ended_at=max(last_seen or started_at, started_at),
        outcome=outcome,
        summary=prose(row.get("summary")),
        error=prose(row.get("error")) if ending else "it was still running when it was imported",
        progress=tuple(filter(None, notes)),
        facts=facts_of(row, without=_MAPPED_RUN_KEYS),
    )
