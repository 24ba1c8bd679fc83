"""The list of the watcher's periodic jobs, and the code that runs them between its steps."""

from collections.abc import Callable, Sequence
from typing import Self

from hermit.channels.chat.conversations import ConversationsJob
from hermit.channels.job import ChannelsJob
from hermit.channels.ping_job import PingJob
from hermit.forges.job import ForgesJob
from hermit.heartbeat.job import HeartbeatJob
from hermit.knowledge.recall.job import RecallIndexJob
from hermit.knowledge.retention import RetentionJob
from hermit.periodic_job import NextRun, PeriodicJob, Transact
from hermit.proposals.signals import SignalsJob
from hermit.reflection.job import ReflectionJob
from hermit.reminders.job import RemindersJob
from hermit.reports.chores import CHORES
from hermit.reports.summaries import computed
from hermit.routines.job import Reporter, RoutinesJob
from hermit.store.scan.home_state import HomeState
from hermit.sync.job import SyncJob
from hermit.watcher.cleanup_job import CleanupJob
from hermit.watcher.git_pack_job import GitPackJob
from hermit.watcher.publish_job import PublishJob
from hermit.watcher.worktree_cleanup_job import WorktreeCleanupJob
from hermit.watches.job import WatchesJob


class PeriodicJobs:
    """All of a watcher's periodic jobs, in three groups.

    `jobs` run only in the clone that dispatches. `syncer` runs in every clone. So does `upkeep`,
    which changes no file of the home, and therefore runs even while the board cannot move.
    """

    def __init__(
        self,
        jobs: Sequence[PeriodicJob] = (),
        syncer: SyncJob | None = None,
        upkeep: Sequence[PeriodicJob] | None = None,
    ) -> None:
        self._jobs, self._syncer = jobs, syncer
        self._upkeep = [WorktreeCleanupJob()] if upkeep is None else upkeep

    @classmethod
    def all(cls, wake: Callable[[], None], *, until_idle: bool) -> Self:
        """Return the jobs of a real watcher. A new job is added here."""
        reporter = Reporter(computed.is_quick, computed.news_of, computed.note_sent)
        routines = RoutinesJob(wake, reporter, {} if until_idle else CHORES)
        always: list[PeriodicJob] = [routines, ConversationsJob(), RetentionJob(), SignalsJob()]
        always.append(RemindersJob())
        always.append(PublishJob(wake, until_idle=until_idle))
        always.append(ForgesJob(wake, until_idle=until_idle))
        long_running: list[PeriodicJob] = [
            HeartbeatJob(),
            ReflectionJob(),
            WatchesJob(wake),
            PingJob(),
            RecallIndexJob(),
        ]
        long_running = [] if until_idle else long_running
        # The channels come last, so that they deliver the notices that the other jobs post.
        jobs = [*always, *long_running, ChannelsJob(wake, until_idle=until_idle)]
        upkeep: list[PeriodicJob] = [WorktreeCleanupJob(), CleanupJob(), GitPackJob()]
        return cls(jobs, SyncJob(wake, until_idle=until_idle), upkeep)

    def tick_upkeep(self, state: HomeState, transact: Transact) -> None:
        """Run each housekeeping job once."""
        for job in self._upkeep:
            job.tick(state, transact)

    def must_sync_first(self, state: HomeState) -> bool:
        """Return whether work must wait for a sync, since another clone may have taken over."""
        return self._syncer is not None and self._syncer.must_sync_first(state)

    def report_stall(self, state: HomeState, cause: str) -> None:
        """Tell the operator, through the channels, that the watcher is stalled and why."""
        for job in self._jobs:
            if isinstance(job, ChannelsJob) and not state.board.other_dispatcher:
                job.report_stall(state, cause)

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        """Run each job that belongs in this clone once, and return when the next one is due.

        A job that fails does not keep the others from running. The first error is raised
        afterwards.
        """
        jobs: list[PeriodicJob] = [self._syncer] if self._syncer else []
        if state.board.other_dispatcher:
            self.close()
        else:
            jobs += self._jobs
        next_runs, failures = [], []
        for job in jobs:
            try:
                next_runs.append(job.tick(state, transact))
            except Exception as error:
                failures.append(error)
        if failures:
            raise failures[0]
        wake_at = min(filter(None, (each.wake_at for each in next_runs)), default=None)
        return NextRun(wake_at, any(each.busy for each in next_runs))

    def close(self) -> None:
        """Stop the jobs that run only in the clone that dispatches."""
        for job in self._jobs:
            job.close()
