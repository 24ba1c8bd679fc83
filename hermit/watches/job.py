"""The watcher's duty to watches: a sentry for each file, as that was last committed."""

from collections.abc import Callable

from hermit.model.money import budget
from hermit.model.schedules.watch import Watch
from hermit.periodic_job import NextRun, Transact
from hermit.store.layout import FileRole
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.supervisor.child_process import end_marked
from hermit.watches import saved_states
from hermit.watches.runner import WatchRunner
from hermit.watches.sources import mark_of


class WatchesJob:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._sentries: dict[str, WatchRunner] = {}
        self._has_begun = False

    def close(self) -> None:
        while self._sentries:
            self._sentries.popitem()[1].close()

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        board = state.board
        if not self._has_begun and saved_states.have_been_kept(state.home):
            end_marked(mark_of(state.home))  # what a killed watcher left
        self._has_begun = True
        if board.config_edit:
            return NextRun()
        self._forget_deleted(state)
        for saved in state.watches.values():
            if saved.is_taken:  # until then the last version goes on
                self._reload(state, saved)

        # A budget's pause is about money, and to look costs none.
        pauses = (each for name, each in board.pauses.items() if name != budget.AUTHORITY)
        holding = [each for each in pauses if each.holds(state.now)]
        sentries = self._sentries.values()
        for sentry in sentries:
            sentry.look(state, may_start=not holding)
        wake_at = [sentry.tell(state, transact) for sentry in sentries]
        wake_at += [sentry.source.wake_at for sentry in sentries]
        wake_at += [each.until for each in holding if sentries]
        busy = any(sentry.source.is_busy for sentry in sentries)
        return NextRun(min(filter(None, wake_at), default=None), busy)

    def _forget_deleted(self, state: HomeState) -> None:
        """Not before the deletion is committed: an editor may have renamed the file to save it."""
        if self._sentries.keys() <= state.watches.keys() and not state.snapshot.cold:
            return
        known = state.committed_names(FileRole.WATCH) | state.watches.keys()
        for name in self._sentries.keys() - known:
            self._sentries.pop(name).close()
        saved_states.forget_all_but(state.home, known)

    def _reload(self, state: HomeState, saved: SavedRecord[Watch]) -> None:
        name, watch = saved.name, saved.record
        sentry = self._sentries.get(name)
        if sentry and watch and watch.enabled and sentry.can_take_on(state, watch):
            sentry.watch = watch
            return
        if sentry:
            self._sentries.pop(name).close()
        if watch and watch.enabled:
            self._sentries[name] = WatchRunner(state, name, watch, self._wake)
        elif watch and (watch_state := saved_states.stored(state.home, name)).aim:
            # Once it is enabled again, it owes nothing from meanwhile.
            saved_states.save(state.home, name, watch_state.aimed_at(""))
