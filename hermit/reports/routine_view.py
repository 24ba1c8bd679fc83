"""Formats routines: when each runs next, and what became of its latest slots."""

from datetime import datetime
from heapq import merge
from itertools import islice
from operator import attrgetter

from hermit.heartbeat.job import saved_state
from hermit.heartbeat.timing import next_heartbeat
from hermit.model.cards.card import DISTILLATION, REFLECTION
from hermit.model.cards.events import OPERATOR
from hermit.model.fields.field_types import Json, to_json
from hermit.model.fields.time_format import format_duration, local_time, rough_duration
from hermit.model.ids import new_card_id
from hermit.model.schedules.checklist import items_in
from hermit.model.schedules.in_words import timing_in_words
from hermit.model.schedules.routine import Chore, Routine
from hermit.model.settings.heartbeat import HeartbeatState
from hermit.model.text import one_line
from hermit.routines import cursors
from hermit.routines.slots import HISTORY_LENGTH, Slot, SlotResult
from hermit.store.layout import CHECKLIST
from hermit.store.operator_notes import operator_notes
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.system.terminal import Terminal, cells
from hermit.views.not_running import assignee_lines, not_running_lines

_TIME = attrgetter("at")
_CHORE_SOURCES = {Chore.REFLECT: REFLECTION, Chore.DISTIL: DISTILLATION}


def next_times(
    state: HomeState, saved: SavedRecord[Routine], after: datetime, count: int
) -> list[datetime]:
    """Return a routine's next `count` slots after `after`, in the home's time zone."""
    assert saved.record
    zone, anchor = state.board.config.zone, cursors.current(state, saved, saved.record).anchor
    return [
        each.astimezone(zone) for each in islice(saved.record.times(after, anchor, zone), count)
    ]


def history_of(state: HomeState, saved: SavedRecord[Routine], routine: Routine) -> tuple[Slot, ...]:
    """Return a routine's latest slots and its runs outside the schedule, oldest first.

    Such a run leaves the cursor alone, so its card is the only record of it.
    """
    slots = cursors.current(state, saved, routine).history
    if routine.chore:
        others = _other_chore_runs(state, routine.chore, slots)
    else:
        others = _runs_by_hand(state, saved.name, routine)
    return tuple(merge(slots, sorted(others, key=_TIME), key=_TIME))[-HISTORY_LENGTH:]


def _runs_by_hand(state: HomeState, name: str, routine: Routine) -> list[Slot]:
    # Of the archive, which only grows, read just the cards that are named as this routine's are.
    slug = new_card_id(routine.flow or routine.card(name).title).rpartition("-")[0]
    state.cards.load(id for id in state.cards.ids if id.startswith(slug))
    by_hand = {
        entry.flow_run or entry.id: created.at
        for entry in cursors.cards_of(state, name)
        if (created := entry.tally.created) and created.by == OPERATOR
    }
    return [Slot(at=at, result=SlotResult.BY_HAND, card=id) for id, at in by_hand.items()]


def _other_chore_runs(state: HomeState, chore: Chore, slots: tuple[Slot, ...]) -> list[Slot]:
    """Return a run for each card of a chore that no slot made. Its log does not say who asked."""
    of_slots = {slot.card for slot in slots}
    return [
        Slot(at=created.at, result=SlotResult.FIRED, card=entry.id)
        for entry in state.board.cards.values()
        if entry.source == _CHORE_SOURCES[chore] and entry.id not in of_slots
        if (created := entry.tally.created)
    ]


def routine_json(state: HomeState, saved: SavedRecord[Routine]) -> Json:
    """Return a routine's schedule, next slot, past slots and any problem as JSON."""
    routine = saved.record
    cursor = cursors.current(state, saved, routine) if routine else None
    history = history_of(state, saved, routine) if routine else ()
    runs = routine is not None and routine.enabled
    return {
        "name": saved.name,
        "path": saved.file.path,
        "title": routine and (routine.title or saved.name),
        "enabled": runs,
        "schedule": routine and routine.schedule,
        "every": routine and routine.every,
        "next": next_times(state, saved, state.now, 1)[0].isoformat() if runs else None,
        "misses": cursor.misses if cursor else 0,
        "slots": [to_json(slot, defaults=True) for slot in history],
        "problem": state.problem_of(saved),
    }


def routine_lines(state: HomeState, terminal: Terminal) -> list[str]:
    """Return the text of `hermit routine.list`: every routine, and then the heartbeat."""
    saved = state.routines.values()
    widest = max(map(cells, state.routines), default=0)
    lines = [line for each in saved for line in lines_of(state, each, terminal, widest)]
    lines = lines or ["No routines yet. Add one: hermit routine.add NAME --every 1d --body TEXT"]
    return [*lines, "", *_heartbeat_lines(state, terminal), *not_running_lines(state, terminal)]


def _heartbeat_lines(state: HomeState, terminal: Terminal) -> list[str]:
    config, now = state.board.config, state.now
    if not config.heartbeat.enabled:
        return ["The heartbeat is disabled."]
    heartbeat = saved_state(state.home) or HeartbeatState(at=now)
    upcoming = local_time(next_heartbeat(config, heartbeat, now), config.zone)
    lines = [f"The heartbeat is every {format_duration(config.heartbeat.every)}, next {upcoming}."]
    for item in items_in(operator_notes(state, CHECKLIST).strip()):
        when = timing_in_words(None, item.every) if item.every else "after a change"
        lines += terminal.wrap(f"checks {when}: {one_line(item.text, 100)}", "    ")
    for alert in (*heartbeat.by_code.values(), *heartbeat.by_model.values()):
        lines += terminal.wrap(
            f"open for {rough_duration(now - alert.since)}: {alert.text}", "    "
        )
    return lines


def lines_of(
    state: HomeState, saved: SavedRecord[Routine], terminal: Terminal, widest: int = 0
) -> list[str]:
    """Return one routine's schedule and last three slots, with its name padded to `widest`."""
    routine, name = saved.record, terminal.paint(saved.name, "bold")
    if routine is None:
        return [name, *terminal.wrap(routine_json(state, saved)["problem"], "    ")]
    when = routine.schedule or f"every {format_duration(routine.every or 0)}"
    upcoming = local_time(next_times(state, saved, state.now, 1)[0], state.board.config.zone)
    status = f"next {upcoming}" if routine.enabled else "disabled"
    gap = " " * (widest - cells(saved.name))
    sends = f"  sends the {routine.report} report" if routine.report else ""
    sends += f"  starts the flow {routine.flow}" if routine.flow else ""
    lines = [f"{name}{gap}  {when:12}  {status}{sends}"]
    for slot in history_of(state, saved, routine)[-3:]:
        lines += terminal.wrap(slot_text(state, slot), "    ")
    if not (routine.is_upkeep or routine.flow):
        lines += assignee_lines(state, routine.card(saved.name), terminal)
    return lines


def slot_text(state: HomeState, slot: Slot) -> str:
    """Return when a slot was, and what became of it."""
    text = f"{local_time(slot.at, state.board.config.zone)} {slot.result.replace('_', ' ')}"
    text += f" {slot.count:,} times" if slot.count > 1 else ""
    if slot.result in (SlotResult.FIRED, SlotResult.BY_HAND):
        entry = state.board.cards.get(slot.card or "")
        text += f" {slot.card}" + (f", now in {entry.status}/" if entry else "")
        text += ", up to date" if entry and entry.is_up_to_date else ""
        runs = () if entry else (run for run in state.current_runs() if run.id == slot.card)
        text += "".join(f", now {run.state.replace('_', ' ')}" for run in runs)
    return f"{text}: {slot.text}" if slot.text else text
