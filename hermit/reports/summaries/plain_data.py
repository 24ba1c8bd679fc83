"""Converts a report's record to JSON."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from hermit.model.fields.field_types import Json
from hermit.model.fields.time_format import format_time


def report_json(record: Any) -> Json:
    """Return a report's record as JSON, with its times as text."""
    return asdict(record, dict_factory=_with_times_spelt)


def _with_times_spelt(pairs: list[tuple[str, object]]) -> Json:
    return {name: format_time(x) if isinstance(x, datetime) else x for name, x in pairs}
