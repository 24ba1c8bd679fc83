"""Lists the routines, watches and reminders in plain words, for a chat and for its agent."""

from hermit.model.cards.card import Entry
from hermit.model.errors import Refusal
from hermit.model.schedules.in_words import coming_time_in_words
from hermit.model.schedules.routine import Routine
from hermit.model.schedules.watch import Watch
from hermit.model.sessions import tools
from hermit.model.text import decoded, head, one_line, quoted
from hermit.proposals.in_words import timing_of
from hermit.reminders.view import reminder_line, soonest_first
from hermit.reports.routine_view import history_of, next_times, slot_text
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.watches.view import watch_json

_LONGEST_TASK = 100


def routine_rows(state: HomeState) -> list[str]:
    """Return a line for each routine: its name, what it does, and when."""
    return [_routine_row(state, saved) for saved in state.routines.values()]


def watch_rows(state: HomeState) -> list[str]:
    """Return a line for each watch: its name, what it watches, and how it is doing."""
    return [_watch_row(state, saved) for saved in state.watches.values()]


def reminder_rows(state: HomeState) -> list[str]:
    """Return a line for each reminder, the soonest first."""
    return [reminder_line(state, saved) for saved in soonest_first(state)]


def _routine_row(state: HomeState, saved: SavedRecord[Routine]) -> str:
    if (routine := saved.record) is None:
        return f"{saved.name}: {state.problem_of(saved)}"
    timing, zone = timing_of(routine), state.board.config.zone
    if routine.enabled:
        coming = next_times(state, saved, state.now, 1)[0]
        timing += f"; next {coming_time_in_words(coming, state.now, zone)}"
    task = routine.title or routine.body or routine.run or routine.flow or routine.report
    return f"{saved.name}: {one_line(task or routine.chore or '', _LONGEST_TASK)} ({timing})"


def _watch_row(state: HomeState, saved: SavedRecord[Watch]) -> str:
    if (watch := saved.record) is None:
        return f"{saved.name}: {state.problem_of(saved)}"
    status = f"; {watch_json(state, saved)['state'].replace('_', ' ')}" if watch.enabled else ""
    subject = one_line(watch.title or watch.subject, _LONGEST_TASK)
    return f"{saved.name}: {subject} ({timing_of(watch)}{status})"


def answer(state: HomeState, caller: Entry, call: tools.Schedules) -> str:
    """Return the reply to the `schedules` tool: the three lists, or the file of one entry."""
    if not caller.is_chat:
        raise Refusal("only a conversation with the operator may read the schedules")
    if call.name:
        return head(_files_named(state, call.name.lower()), tools.MAX_TEXT)
    lists = {"Routines": routine_rows, "Watches": watch_rows, "Reminders": reminder_rows}
    texts = {title: quoted("\n".join(rows(state))) for title, rows in lists.items()}
    return "\n\n".join(f"{title}:\n{text or '(none)'}" for title, text in texts.items())


def _files_named(state: HomeState, name: str) -> str:
    files = [
        f"{kind[name].file.path}:\n{quoted(decoded(state.index.content(kind[name].file).data))}"
        for kind in (state.routines, state.watches, state.reminders)
        if name in kind
    ]
    if not files:
        raise Refusal(f"nothing is named {one_line(name, 60)}; call this without `name` for a list")
    if (saved := state.routines.get(name)) and saved.record:
        slots = [slot_text(state, each) for each in history_of(state, saved, saved.record)[-3:]]
        files += ["Its latest runs:\n" + quoted("\n".join(slots))] if slots else []
    return "\n\n".join(files)
