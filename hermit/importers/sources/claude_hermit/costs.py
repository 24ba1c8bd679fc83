"""Reads the cost log of claude-code-hermit or hermitd, which has one row for each turn."""

from bisect import bisect_left
from collections import Counter
from dataclasses import replace
from pathlib import Path

from hermit.importers.batch import Fingerprint, ImportBatch, ImportedCost, fingerprint
from hermit.importers.sources.claude_hermit.reports import ClosedSession
from hermit.importers.sources.values import amount, json_object, moment, whole, word, words
from hermit.model.cards.events import IMPORT
from hermit.model.errors import Unreadable
from hermit.model.money.usage import Tokens

_TRUSTED_ATTRIBUTION = 2


def read(files: list[Path], closed: list[ClosedSession], batch: ImportBatch) -> None:
    """Add the cost logs' rows to the batch, and the totals of sessions older than the logs.

    A row that is in two logs counts once.
    """
    found = (row for file in files if file.exists() for row in _rows_of(file, batch))
    rows = list({row.fingerprint: row for row in found}.values())
    ends = [each.total.at for each in closed]
    for row in rows:
        report = next(iter(closed[(place := bisect_left(ends, row.at)) : place + 1]), None)
        if report and row.work == IMPORT and report.started_at <= row.at:
            row = replace(row, work=report.total.work, part_of=report.total.fingerprint)
        batch.costs.append(row)
    # A report's total is made from the log, so it counts only where the log does not reach.
    first = min((row.at for row in rows), default=None)
    earlier = (each.total for each in closed if first is None or each.total.at < first)
    batch.costs += (total for total in earlier if (total.cost_usd or 0) > 0)


def _rows_of(file: Path, batch: ImportBatch) -> list[ImportedCost]:
    rows: list[ImportedCost] = []
    with batch.reading(file.name), open(file, encoding="utf-8-sig", errors="replace") as lines:
        seen: Counter[str] = Counter()  # a row has no id, and two may be alike
        for number, line in enumerate(map(str.strip, lines), 1):
            seen[line] += 1
            with batch.reading(f"{file.name}:{number}"):
                rows += _shares(line, fingerprint("cost", line, seen[line])) if line else []
    return rows


def _shares(line: str, own: Fingerprint) -> list[ImportedCost]:
    """Return a row's cost, in equal shares if it was spent on several of hermitd's tasks."""
    row = json_object(line)
    tasks = words(row.get("task_ids") or row.get("task_id")) if row.get("bucket") == "tasks" else ()
    if len(tasks) < 2:
        return [replace(_cost(row, own), work=tasks[0] if tasks else IMPORT)]
    return [
        replace(_cost(row, fingerprint(own, id), place, len(tasks)), work=id, part_of=own)
        for place, id in enumerate(tasks)
    ]


def _cost(row: dict[str, object], own: Fingerprint, place: int = 0, of: int = 1) -> ImportedCost:
    """Return one of a row's equal shares, which by default is all of it."""
    at = moment(row.get("timestamp"))
    if at is None:
        raise Unreadable("this row is torn, or has no time")

    def tokens(kind: str) -> int:
        return (max(whole(row.get(f"{kind}_tokens")), 0) + place) // of  # these add up exactly

    is_trusted = whole(row.get("source_attribution_version")) >= _TRUSTED_ATTRIBUTION
    cost = amount(row.get("estimated_cost_usd"))
    return ImportedCost(
        fingerprint=own,
        at=at,
        work=IMPORT,
        source=word(row.get("source")) or None if is_trusted else None,
        model=word(row.get("model")) or "unknown",
        tokens=Tokens(
            input=tokens("input"),
            output=tokens("output"),
            cache_read=tokens("cache_read"),
            cache_write=tokens("cache_write"),
        ),
        cost_usd=cost / of if cost is not None and cost >= 0 else None,
    )
