"""Shows watches as text or JSON: what each observes, what it holds back, and any failures."""

from hermit.model.fields.field_types import Json
from hermit.model.fields.time_format import format_duration, format_time, local_time
from hermit.model.schedules.watch import Watch
from hermit.model.text import counted
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.system.terminal import Terminal
from hermit.views.not_running import assignee_lines, is_watched, not_running_lines
from hermit.watches import saved_states
from hermit.watches.state import WatchState, report_delay

_SETTINGS = ("stream", "poll", "path", "every", "match", "makes")


def watch_json(state: HomeState, saved: SavedRecord[Watch]) -> Json:
    watch, watch_state = saved.record, saved_states.stored(state.home, saved.name)
    is_waiting = watch and watch.enabled and watch_state.waiting.total
    hold = (
        report_delay(state.board, watch, watch_state, state.now) if watch and is_waiting else None
    )
    return {
        "name": saved.name,
        "file": saved.file.path,
        "title": watch and (watch.title or saved.name),
        "enabled": watch is not None and watch.enabled,
        "state": _state(state, watch, watch_state),
        **{name: watch and getattr(watch, name) for name in _SETTINGS},
        "told": watch_state.times_told,
        "told_at": format_time(watch_state.told[-1]) if watch_state.told else None,
        "card": watch_state.card,
        "waiting": watch_state.waiting.total,
        "held": hold and hold.cause,
        "held_until": format_time(hold.until) if hold and hold.until else None,
        "repeats": watch_state.repeats,
        "failures": watch_state.failures,
        "trouble": watch_state.trouble,
        "problem": state.problem_of(saved),
    }


def _state(state: HomeState, watch: Watch | None, watch_state: WatchState) -> str:
    if watch is None:
        return "problem"
    if not watch.enabled:
        return "disabled"
    if not is_watched(state):
        return "no_watcher"
    if watch_state.failures:
        return "failing"
    return "paused" if state.board.pause(state.now) else "watching"


def watch_lines(state: HomeState, terminal: Terminal) -> list[str]:
    if not state.watches:
        return ["No watches yet. Add one: hermit watch.add NAME --path FOLDER"]
    lines = [line for each in state.watches.values() for line in lines_of(state, each, terminal)]
    return [*lines, *not_running_lines(state, terminal)]


def lines_of(state: HomeState, saved: SavedRecord[Watch], terminal: Terminal) -> list[str]:
    """Return the lines that describe one watch."""
    watch, facts = saved.record, watch_json(state, saved)
    name = terminal.paint(saved.name, "bold")
    if watch is None:
        return [name, *terminal.wrap(facts["problem"], "    ")]
    status = facts["state"].replace("_", " ")
    every = f" every {format_duration(watch.every)}" if watch.every else ""
    lines = [f"{name}  {terminal.paint(status, 'red') if status == 'failing' else status}"]
    lines += terminal.block(f"{watch.kind}{every}: {watch.subject}", "    ")
    lines += terminal.block(f"match: {watch.match}", "    ") if watch.match else []
    for text in _activity(state, watch, saved_states.stored(state.home, saved.name), facts["held"]):
        lines += terminal.wrap(text, "    ")
    if watch.makes_cards and not watch.flow:
        lines += assignee_lines(state, watch.card(saved.name), terminal)
    return lines


def _activity(
    state: HomeState, watch: Watch, watch_state: WatchState, held: str | None
) -> list[str]:
    texts = [f"starts the flow {watch.flow}" if watch.flow else f"makes a {watch.makes}"]
    if watch_state.told:
        last = local_time(watch_state.told[-1], state.board.config.zone)
        texts[0] += f"; {watch_state.times_told:,} so far, the last at {last}"
    if watch_state.waiting.total:
        changes = counted(watch_state.waiting.total, "change")
        texts.append(f"holding {changes}" + (f": {held}" if held else ""))
    if watch_state.repeats:
        texts.append(f"{counted(watch_state.repeats, 'repeat')} left out")
    if watch_state.failures:
        texts.append(f"{counted(watch_state.failures, 'failure')} in a row: {watch_state.trouble}")
    return texts
