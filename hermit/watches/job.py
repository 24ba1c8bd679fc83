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

    def attend(self, survey: HomeState, transact: Transact) -> NextRun:
        board = survey.board
        if not self._has_begun and saved_states.have_been_kept(survey.home):
            end_marked(mark_of(survey.home))  # what a killed watcher left
        self._has_begun = True
        if board.config_edit:
            return NextRun()
        self._forget_deleted(survey)
        for saved in survey.watches.values():
            if saved.is_taken:  # until then the last version goes on
                self._reload(survey, saved)

        # A budget's pause is about money, and to look costs none.
        pauses = (each for name, each in board.pauses.items() if name != budget.AUTHORITY)
        holding = [each for each in pauses if each.holds(survey.now)]
        sentries = self._sentries.values()
        for sentry in sentries:
            sentry.look(survey, may_start=not holding)
        wake_at = [sentry.tell(survey, transact) for sentry in sentries]
        wake_at += [sentry.source.wake_at for sentry in sentries]
        wake_at += [each.until for each in holding if sentries]
        busy = any(sentry.source.is_busy for sentry in sentries)
        return NextRun(min(filter(None, wake_at), default=None), busy)

    def _forget_deleted(self, survey: HomeState) -> None:
        """Not before the deletion is committed: an editor may have renamed the file to save it."""
        if self._sentries.keys() <= survey.watches.keys() and not survey.snapshot.cold:
            return
        known = survey.committed_names(FileRole.WATCH) | survey.watches.keys()
        for name in self._sentries.keys() - known:
            self._sentries.pop(name).close()
        saved_states.forget_all_but(survey.home, known)

    def _reload(self, survey: HomeState, saved: SavedRecord[Watch]) -> None:
        name, watch = saved.name, saved.record
        sentry = self._sentries.get(name)
        if sentry and watch and watch.enabled and sentry.can_take_on(survey, watch):
            sentry.watch = watch
            return
        if sentry:
            self._sentries.pop(name).close()
        if watch and watch.enabled:
            self._sentries[name] = WatchRunner(survey, name, watch, self._wake)
        elif watch and (lookout := saved_states.stored(survey.home, name)).aim:
            # Once it is enabled again, it owes nothing from meanwhile.
            saved_states.save(survey.home, name, lookout.aimed_at(""))
