"""Reads claude-code-hermit's session reports, of which each closed session has one."""

import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from hermit.importers.batch import (
    ImportBatch,
    ImportedCost,
    ImportedRun,
    Progress,
    fingerprint,
    with_progress,
)
from hermit.importers.sources.claude_hermit.markdown import read_record
from hermit.importers.sources.source_files import files_under
from hermit.importers.sources.values import amount, facts_of, moment, prose, word, words
from hermit.model.cards.events import EventType
from hermit.model.errors import Unreadable

_REPORT = re.compile(r"(S-\d+)-REPORT\.md")
_EXPECTED = re.compile(r"S-\d+-REPORT-.*|SHELL\.md|NEXT-TASK\.md")  # stubs, and open work
_SPAN = re.compile(r"(\d{1,4}(?:\.\d+)?) *([dhms])")
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_OUTCOMES = {"completed": EventType.COMPLETED, "blocked": EventType.BLOCKED}


class ClosedSession(NamedTuple):
    """The start time and the total cost of a session that claude-code-hermit has closed."""

    started_at: datetime
    total: ImportedCost  # as the report has it, at the time of its close


def read(folder: Path, batch: ImportBatch, progress: Progress) -> list[ClosedSession]:
    """Add a run to the batch for each report, and return the sessions in order of their end."""
    closed = []
    for file in with_progress(files_under(folder), "reading reports", progress):
        where = f"sessions/{file.name}"
        if named := _REPORT.fullmatch(file.name):
            with batch.reading(where):
                closed.append(_read_one(file, named[1], batch))
        elif not _EXPECTED.fullmatch(file.name):
            batch.warn(where, "it is not a report, and is left out")
    return sorted(closed, key=lambda each: each.total.at)


def _read_one(file: Path, id: str, batch: ImportBatch) -> ClosedSession:
    record = read_record(file)
    keys, ended_at = record.keys, moment(record.keys.get("date"))
    if ended_at is None:
        raise Unreadable("its date is missing, or cannot be read")
    spans = _SPAN.findall(word(keys.get("duration")).lower())
    run = ImportedRun(
        fingerprint=fingerprint("report", id, keys.get("date")),
        worker="",
        started_at=ended_at - timedelta(seconds=int(sum(float(n) * _UNITS[u] for n, u in spans))),
        ended_at=ended_at,
        outcome=_OUTCOMES.get(word(keys.get("status")).lower(), EventType.INTERRUPTED),
        summary=prose(record.body) or prose(keys.get("task")),
        # The lists in the front matter are clipped.
        blockers=record.items("Blockers") or words(keys.get("blockers")),
        lessons=record.items("Lessons") or words(keys.get("lessons")),
        facts=facts_of(keys, without="date blockers lessons"),
    )
    batch.runs_without_card.append((id, run))
    cost = amount(keys.get("cost_usd"))
    return ClosedSession(
        run.started_at,
        ImportedCost(
            fingerprint=fingerprint(run.fingerprint, "total"), at=ended_at, work=id, cost_usd=cost
        ),
    )
