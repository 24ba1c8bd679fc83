"""Shows reminders in words or as JSON."""

from hermit.model.fields.field_types import Json
from hermit.model.schedules.in_words import coming_time_in_words, timing_in_words
from hermit.model.schedules.reminder import Reminder
from hermit.model.text import one_line
from hermit.reminders.reminders import due_at
from hermit.store.scan.home_state import HomeState, SavedRecord


def when_in_words(state: HomeState, reminder: Reminder) -> str:
    """Return when a reminder comes, such as `today at 17:00` or `Mondays at 09:00; next ...`."""
    now, zone = state.now, state.board.config.zone
    coming = coming_time_in_words(reminder.due_at(now, zone), now, zone)
    if reminder.schedule or reminder.every:
        timing = timing_in_words(reminder.schedule, reminder.every)
        return f"{timing}; next {coming}" if reminder.enabled else f"{timing}; disabled"
    return coming if reminder.enabled else f"{coming}; disabled"


def reminder_line(state: HomeState, saved: SavedRecord[Reminder]) -> str:
    """Return a reminder's name, text and time in one line, or its name and its problem."""
    if saved.record is None:
        return f"{saved.name}: {state.problem_of(saved)}"
    return (
        f"{saved.name}: {one_line(saved.record.text, 200)} ({when_in_words(state, saved.record)})"
    )


def soonest_first(state: HomeState) -> list[SavedRecord[Reminder]]:
    """Return the reminders in the order in which they come, and then those that never do."""
    times = {name: due_at(state, saved) for name, saved in state.reminders.items()}
    return sorted(
        state.reminders.values(), key=lambda x: (not times[x.name], times[x.name] or state.now)
    )


def reminder_json(state: HomeState, saved: SavedRecord[Reminder]) -> Json:
    """Return a reminder's text, timing, next time and any problem as JSON."""
    reminder, coming = saved.record, due_at(state, saved)
    return {
        "name": saved.name,
        "path": saved.file.path,
        "text": reminder and reminder.text,
        "enabled": coming is not None,
        "schedule": reminder and reminder.schedule,
        "every": reminder and reminder.every,
        "next": coming and coming.astimezone(state.board.config.zone).isoformat(),
        "problem": state.problem_of(saved),
    }
