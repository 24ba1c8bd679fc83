"""Routines, with their next and last runs."""

from dataclasses import dataclass
from datetime import datetime

from hermit.model.heartbeat import Pulse
from hermit.model.routine import Routine
from hermit.model.slots import Slot
from hermit.reports.routine_view import next_times, routine_json
from hermit.routines import cursors
from hermit.routines.heartbeat import next_beat, stored_pulse
from hermit.store.survey import Saved, Survey
from hermit.web.sight import Context, Query, Sight

_LAST_RUNS = 4


@dataclass(frozen=True, kw_only=True)
class Row:
    saved: Saved[Routine]
    next: datetime | None = None
    last: tuple[Slot, ...] = ()  # newest first
    problem: str | None = None


def routines_page(sight: Sight, query: Query) -> Context:
    survey, config = sight.survey, sight.board.config
    pulse = stored_pulse(survey.home) or Pulse(at=sight.now)
    return {
        "rows": [_row(survey, saved) for saved in survey.routines.values()],
        "next_beat": next_beat(config, pulse, sight.now) if config.heartbeat.enabled else None,
        "alerts": [*pulse.by_code.values(), *pulse.by_model.values()],
    }


def _row(survey: Survey, saved: Saved[Routine]) -> Row:
    if saved.record is None:
        return Row(saved=saved, problem=routine_json(survey, saved)["problem"])
    upcoming = next_times(survey, saved, survey.now, 1) if saved.record.enabled else []
    history = cursors.current(survey, saved, saved.record).history
    return Row(saved=saved, next=next(iter(upcoming), None), last=history[::-1][:_LAST_RUNS])
