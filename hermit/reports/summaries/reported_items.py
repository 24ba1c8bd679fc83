"""What routines have told with each report, so that it is no news a second time."""

import re
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from hermit.model.fields.field_types import ListOf, Time, Word, key
from hermit.model.fields.records import record
from hermit.model.schedules.routine import Report
from hermit.store.home import Home
from hermit.store.local import private_records

# A number that stands alone, with its unit or the noun that it counts. One in a name stays.
_FIGURE = re.compile(r"(?<![\w./-])\d[\d,.]*+(?:[smhd%]| [A-Za-z]+(?![\w/-]))?(?![\w/-]|\.\w)")


@record
class ReportedItems:
    at: datetime | None = key(Time(), "Up to when the work has been reported.", None)
    marks: tuple[str, ...] = key(ListOf(Word()), "What was told, and still stood.", ())


def without_figures(text: str) -> str:
    return _FIGURE.sub("#", text)


def mark_of(*parts: object) -> str:
    return sha256(ascii(list(map(str, parts))).encode()).hexdigest()[:16]


def load(home: Home, report: Report) -> ReportedItems:
    return private_records.load(ReportedItems, _file(home, report, "json")) or ReportedItems()


def propose(home: Home, report: Report, told: ReportedItems) -> None:
    """It counts only once it is confirmed."""
    private_records.save(told, _file(home, report, "unsent"))


def confirm(home: Home, report: Report) -> None:
    with suppress(FileNotFoundError):
        _file(home, report, "unsent").replace(_file(home, report, "json"))


def _file(home: Home, report: Report, suffix: str) -> Path:
    return home.private / "reports" / f"{report}.{suffix}"
