"""Runs the home's watches as a periodic job of the watcher."""

from collections.abc import Callable

from hermit.model.money import budget
from hermit.model.schedules.watch import Watch
from hermit.periodic_job import NextRun, Transact
from hermit.store.layout import FileRole
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.supervisor.child_process import kill_marked
from hermit.watches import saved_states
from hermit.watches.runner import WatchRunner
from hermit.watches.sources import mark_of


class WatchesJob:
    """The periodic job that keeps one `WatchRunner` for each enabled watch, as last committed."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._runners: dict[str, WatchRunner] = {}
        self._has_begun = False

    def close(self) -> None:
        while self._runners:
            self._runners.popitem()[1].close()

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        """Bring the runners up to date with the files, collect their changes, and report them."""
        board = state.board
        if not self._has_begun and saved_states.any_saved(state.home):
            kill_marked(mark_of(state.home))  # the commands that a killed watcher left running
        self._has_begun = True
        if board.config_edit:
            return NextRun()
        self._forget_deleted(state)
        for saved in state.watches.values():
            if saved.is_taken:  # until a save is committed, the previous version runs
                self._reload(state, saved)

        # A pause by the budget does not stop watches, because watching costs no money.
        pauses = (each for name, each in board.pauses.items() if name != budget.AUTHORITY)
        holding = [each for each in pauses if each.holds(state.now)]
        runners = self._runners.values()
        for runner in runners:
            runner.collect(state, may_start=not holding)
        wake_at = [runner.report(state, transact) for runner in runners]
        wake_at += [runner.source.wake_at for runner in runners]
        wake_at += [each.until for each in holding if runners]
        busy = any(runner.source.is_busy for runner in runners)
        return NextRun(min(filter(None, wake_at), default=None), busy)

    def _forget_deleted(self, state: HomeState) -> None:
        """Stop each deleted watch and remove its saved state, once the deletion is committed.

        Before that, the file may be missing only because an editor renamed it in order to save.
        """
        if self._runners.keys() <= state.watches.keys() and not state.snapshot.cold:
            return
        known = state.committed_names(FileRole.WATCH) | state.watches.keys()
        for name in self._runners.keys() - known:
            self._runners.pop(name).close()
        saved_states.forget_all_but(state.home, known)

    def _reload(self, state: HomeState, saved: SavedRecord[Watch]) -> None:
        """Start, update, restart or stop a watch's runner to match its file."""
        name, watch = saved.name, saved.record
        runner = self._runners.get(name)
        if runner and watch and watch.enabled and runner.can_update_in_place(state, watch):
            runner.watch = watch
            return
        if runner:
            self._runners.pop(name).close()
        if watch and watch.enabled:
            self._runners[name] = WatchRunner(state, name, watch, self._wake)
        elif watch and (watch_state := saved_states.stored(state.home, name)).aim:
            # Drop the baseline, so that changes made while it is disabled are never reported.
            saved_states.save(state.home, name, watch_state.for_target(""))
