"""Gathers the data for the dashboard's routines page: their next and last runs."""

from datetime import datetime

from hermit.heartbeat.job import saved_state
from hermit.heartbeat.timing import next_heartbeat
from hermit.model.fields.records import record
from hermit.model.schedules.routine import Routine
from hermit.model.settings.heartbeat import HeartbeatState
from hermit.reports.routine_view import history_of, next_times, routine_json
from hermit.routines.slots import Slot
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.web.page_context import Context, PageContext, Query

_LAST_RUNS = 4


@record
class RoutineRow:
    """One routine in the dashboard's list, with its next and last runs or its problem."""

    saved: SavedRecord[Routine]
    next: datetime | None = None
    last: tuple[Slot, ...] = ()  # newest first
    problem: str | None = None


def routines_page(page_context: PageContext, query: Query) -> Context:
    state, config = page_context.state, page_context.board.config
    heartbeat_state = saved_state(state.home) or HeartbeatState(at=page_context.now)
    return {
        "rows": [_row(state, saved) for saved in state.routines.values()],
        "next_beat": next_heartbeat(config, heartbeat_state, page_context.now)
        if config.heartbeat.enabled
        else None,
        "alerts": [*heartbeat_state.by_code.values(), *heartbeat_state.by_model.values()],
    }


def _row(state: HomeState, saved: SavedRecord[Routine]) -> RoutineRow:
    if saved.record is None:
        return RoutineRow(saved=saved, problem=routine_json(state, saved)["problem"])
    upcoming = next_times(state, saved, state.now, 1) if saved.record.enabled else []
    history = history_of(state, saved, saved.record)
    return RoutineRow(saved=saved, next=next(iter(upcoming), None), last=history[::-1][:_LAST_RUNS])
