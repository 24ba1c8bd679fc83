"""The periodic job that keeps the home's published HTML pages up to date."""

from collections.abc import Callable
from datetime import datetime, timedelta

from hermit.model.backoff import backoff
from hermit.model.notice import Notice, Topic
from hermit.model.proposals.evidence import masked
from hermit.periodic_job import NextRun, Transact
from hermit.store.local import outbox
from hermit.store.scan.home_state import HomeState
from hermit.system.background_process import BackgroundProcess
from hermit.system.programs import python_command

_SENDER_MODULE = "hermit.web.published.sending"
_LONGEST_DELAY = timedelta(hours=1)


class PublishJob:
    """Starts a process that renders and uploads the pages, after a new commit or on a new day."""

    def __init__(self, wake: Callable[[], None], *, until_idle: bool) -> None:
        self._wake, self._until_idle = wake, until_idle
        self._run: BackgroundProcess | None = None
        self._tried: object = None  # the commit and date of the last attempt
        self._next_at: datetime | None = None
        self._failures = 0

    def close(self) -> None:
        """Do nothing: a running upload has a time limit, and its lock keeps out the next one."""

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        config, now = state.board.config, state.now
        if config.artifacts is None or config.artifacts.backend is None or state.board.config_edit:
            return NextRun()
        if self._run and not self._run.is_over:
            return NextRun(busy=self._until_idle)
        if self._run:
            self._record_result(state, self._run, timedelta(seconds=config.artifacts.every))
        # The pages depend only on the latest commit and on the date.
        seen = (state.snapshot.head.commit, now.astimezone(config.zone).date())
        if seen == self._tried and (self._until_idle or not self._failures):
            return NextRun()
        if self._next_at and now < self._next_at <= now + _LONGEST_DELAY and not self._until_idle:
            return NextRun(self._next_at)
        self._run = BackgroundProcess(
            [*python_command(_SENDER_MODULE), str(state.home.root)], self._wake
        )
        self._tried = seen
        return NextRun(busy=self._until_idle)

    def _record_result(self, state: HomeState, run: BackgroundProcess, every: timedelta) -> None:
        """Schedule the next upload. After a failure, back off and alert the operator."""
        self._run, self._failures = None, self._failures + 1 if run.trouble else 0
        delay = backoff(self._failures, first=10.0, longest=_LONGEST_DELAY.total_seconds())
        wait = max(every, timedelta(seconds=delay)) if run.trouble else every
        self._next_at = state.now + min(wait, _LONGEST_DELAY)
        if run.trouble:
            notice = Notice(
                at=state.now,
                topic=Topic.ALERT,
                text=f"The pages could not be published: {run.trouble}",
                fix="mend that, then: hermit board.export --publish",
                key=f"publishing {state.now:%F} {masked(run.trouble)}",
            )
            outbox.post(state.home, notice)
