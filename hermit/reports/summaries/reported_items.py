"""Stores what each scheduled report has already said, so that it is not news twice."""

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
    """What one kind of report has already told the operator."""

    at: datetime | None = key(Time(), "Up to when the work has been reported.", None)
    marks: tuple[str, ...] = key(
        ListOf(Word()), "Fingerprints of items reported and still open.", ()
    )


def without_figures(text: str) -> str:
    """Replace the numbers in a text with `#`, so that a changed count is not news."""
    return _FIGURE.sub("#", text)


def fingerprint_of(*parts: object) -> str:
    """Return a short fingerprint of the values that identify an item."""
    return sha256(ascii(list(map(str, parts))).encode()).hexdigest()[:16]


def load(home: Home, report: Report) -> ReportedItems:
    """Return what a report has already said, or an empty record."""
    return private_records.load(ReportedItems, _file(home, report, "json")) or ReportedItems()


def propose(home: Home, report: Report, reported: ReportedItems) -> None:
    """Save what a report is about to say, which counts only after `confirm`."""
    private_records.save(reported, _file(home, report, "unsent"))


def confirm(home: Home, report: Report) -> None:
    """Make the record that `propose` saved the current one."""
    with suppress(FileNotFoundError):
        _file(home, report, "unsent").replace(_file(home, report, "json"))


def _file(home: Home, report: Report, suffix: str) -> Path:
    return home.private / "reports" / f"{report}.{suffix}"
