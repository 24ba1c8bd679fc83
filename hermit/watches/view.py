"""Watches: what each looks at, what it holds back, and whether it is failing."""

from hermit.model.fields.field_types import Json
from hermit.model.fields.time_format import local_time, spell_duration, spell_time
from hermit.model.schedules.watch import Watch
from hermit.model.schedules.watch_source import WatchOutput
from hermit.model.text import counted
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.system.terminal import Terminal
from hermit.views.standing_orders import assignee_lines, is_watched, standstill_lines
from hermit.watches import saved_states
from hermit.watches.state import WatchState, hold_on

_SETTINGS = ("stream", "poll", "path", "every", "match", "makes")


def watch_json(survey: HomeState, saved: SavedRecord[Watch]) -> Json:
    watch, lookout = saved.record, saved_states.stored(survey.home, saved.name)
    problems = (each for each in survey.board.other_problems if each.path == saved.file.path)
    is_waiting = watch and watch.enabled and lookout.waiting.total
    hold = hold_on(survey.board, watch, lookout, survey.now) if watch and is_waiting else None
    return {
        "name": saved.name,
        "file": saved.file.path,
        "title": watch and (watch.title or saved.name),
        "enabled": watch is not None and watch.enabled,
        "state": _state(survey, watch, lookout),
        **{name: watch and getattr(watch, name) for name in _SETTINGS},
        "told": lookout.times_told,
        "told_at": spell_time(lookout.told[-1]) if lookout.told else None,
        "card": lookout.card,
        "waiting": lookout.waiting.total,
        "held": hold and hold.cause,
        "held_until": spell_time(hold.until) if hold and hold.until else None,
        "repeats": lookout.repeats,
        "failures": lookout.failures,
        "trouble": lookout.trouble,
        "problem": next(map(str, problems), None),
    }


def _state(survey: HomeState, watch: Watch | None, lookout: WatchState) -> str:
    if watch is None:
        return "problem"
    if not watch.enabled:
        return "disabled"
    if not is_watched(survey):
        return "no_watcher"
    if lookout.failures:
        return "failing"
    return "paused" if survey.board.pause(survey.now) else "watching"


def watch_lines(survey: HomeState, terminal: Terminal) -> list[str]:
    if not survey.watches:
        return ["No watches yet. Add one: hermit watch.add NAME --path FOLDER"]
    lines = [line for each in survey.watches.values() for line in lines_of(survey, each, terminal)]
    return [*lines, *standstill_lines(survey, terminal)]


def lines_of(survey: HomeState, saved: SavedRecord[Watch], terminal: Terminal) -> list[str]:
    watch, facts = saved.record, watch_json(survey, saved)
    name = terminal.paint(saved.name, "bold")
    if watch is None:
        return [name, *terminal.wrap(facts["problem"], "    ")]
    state = facts["state"].replace("_", " ")
    every = f" every {spell_duration(watch.every)}" if watch.every else ""
    lines = [f"{name}  {terminal.paint(state, 'red') if state == 'failing' else state}"]
    lines += terminal.block(f"{watch.kind}{every}: {watch.subject}", "    ")
    lines += terminal.block(f"match: {watch.match}", "    ") if watch.match else []
    for text in _doings(survey, watch, saved_states.stored(survey.home, saved.name), facts["held"]):
        lines += terminal.wrap(text, "    ")
    if watch.makes is WatchOutput.CARD:
        lines += assignee_lines(survey, watch.card(saved.name), terminal)
    return lines


def _doings(survey: HomeState, watch: Watch, lookout: WatchState, held: str | None) -> list[str]:
    texts = [f"makes a {watch.makes}"]
    if lookout.told:
        last = local_time(lookout.told[-1], survey.board.config.zone)
        texts[0] += f"; {lookout.times_told:,} so far, the last at {last}"
    if lookout.waiting.total:
        changes = counted(lookout.waiting.total, "change")
        texts.append(f"holding {changes}" + (f": {held}" if held else ""))
    if lookout.repeats:
        texts.append(f"{counted(lookout.repeats, 'repeat')} left out")
    if lookout.failures:
        texts.append(f"{counted(lookout.failures, 'failure')} in a row: {lookout.trouble}")
    return texts
