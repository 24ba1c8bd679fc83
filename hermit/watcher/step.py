"""One step of the watcher: scan the home, commit saves, end and start sessions, and run jobs."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from hermit.actions.intake import intake
from hermit.actions.stops import stop_moved_or_paused_sessions
from hermit.budget import caps
from hermit.dispatch.dispatcher import Dispatcher, is_due, plan_for
from hermit.dispatch.endings import ended_sessions, remove_unused_runs
from hermit.model.board import Board
from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.rules import why
from hermit.model.rules.plan import Plan
from hermit.model.rules.routing import route_of
from hermit.model.rules.waiting import WaitReason
from hermit.model.sessions.session import Session
from hermit.store.git import git_busy
from hermit.store.layout import HOME_RECORD, is_cold
from hermit.store.scan.card_changes import CardChange
from hermit.store.scan.debounce import is_settled
from hermit.store.scan.files import Raced
from hermit.store.scan.home_state import FileChange, HomeState
from hermit.store.scan.index import Index
from hermit.store.secrets.secrets_file import keep_out_of_git
from hermit.store.transaction import journal
from hermit.store.transaction.draft import Draft, Unwritable
from hermit.store.transaction.transaction import UnlockedHomeState, read_home, transaction
from hermit.watcher.jobs import PeriodicJobs

# Short, because workers cannot be stopped while the watcher waits.
_LOCK_PATIENCE = 1.0
_JOB_PATIENCE = 1.0


@record
class StepResult:
    """What a step of the watcher did, and when the next step is needed."""

    changed: bool = False  # the step changed something, so the next should follow at once
    wake_at: datetime | None = None
    busy: bool = False  # a worker runs, or a retry or an edit is pending
    must_poll: bool = False  # something may happen that sends no file event
    cold_edits: bool = False  # a file that only a full scan covers has an uncommitted change
    files: int = 0  # how many files the scan covered
    expects_work: bool = False  # a session may start soon, so keep a spare supervisor ready
    stuck_save: str | None = None  # a save that was due to be committed, but was not


class _DueWork:
    """The work that one scan of the home has found for the watcher."""

    def __init__(self, state: HomeState) -> None:
        self.state = state
        self.ended = ended_sessions(state)
        # The changes by hand that have been left alone for long enough to be taken.
        self.saves = [
            each for each in intake.pending(state) if is_settled(each.takes_at, state.now)
        ]
        has_foreign_commits = state.snapshot.seen != state.snapshot.head.commit
        self.has_intake = bool(self.saves or has_foreign_commits)

    @cached_property
    def plan(self) -> Plan:
        """Return the plan. It is made on first use, so a step that has work anyway is spared it."""
        return plan_for(self.state)

    def has_work(self) -> bool:
        """Return whether a session has ended, a card can move, or the budget calls for a change."""
        if self.ended or is_due(self.state, self.plan):
            return True
        matters = caps.needs_checking(self.state, self.plan) and _is_trustworthy(self.state)
        return matters and caps.check_budget(self.state)


class Stepper:
    """Takes the watcher's steps. `settle` overrides the debounce time, and `log` logs a line."""

    def __init__(
        self,
        index: Index,
        dispatcher: Dispatcher,
        settle: float | None,
        log: Callable[[str], None],
        jobs: PeriodicJobs | None = None,
    ) -> None:
        self._index, self._dispatcher = index, dispatcher
        self._settle, self._log = settle, log
        self._jobs = jobs or PeriodicJobs()
        self._ticked_at = time.monotonic()
        self._has_begun = False

    def step(self, *, full_scan: bool) -> StepResult:
        """Scan the home once, and do all that follows from it.

        `full_scan` also covers the files that have no effect on which cards start.
        """
        state = read_home(self._index, cold=full_scan, settle=self._settle)
        stop_moved_or_paused_sessions(state)
        self._log_if_a_copy(state)
        if self._jobs.must_sync_first(state):
            return self._take_only_saves(state, full_scan)
        self._housekeeping(state, full_scan)
        due = _DueWork(state)
        took = self._take_saves(due, full_scan)
        advanced = self._collect_and_start(due, took)
        result = _result(due, took=took, changed=took or advanced)
        if not result.changed:
            self._dispatcher.checks.keep_only(due.plan.claims)
        if self._dispatcher.checks.is_busy:
            result = replace(result, busy=True, must_poll=True)
        return self._tick_jobs(state, result)

    def _log_if_a_copy(self, state: HomeState) -> None:
        """At the first step in a copy of another home, say that nothing will start here."""
        if not self._has_begun and state.board.copy_of:
            reason = why.other_dispatcher(state.board, state.now)
            self._log(f"{reason.cause}; {reason.fix}")
        self._has_begun = True

    def _housekeeping(self, state: HomeState, full_scan: bool) -> None:
        """Do the housekeeping that changes no card."""
        if full_scan:
            remove_unused_runs(state)
            keep_out_of_git(state.home)
            self._index.prune(state.snapshot, state.board.config.zone)
        self._jobs.tick_upkeep(state, self._transact)

    def _take_saves(self, due: _DueWork, full_scan: bool) -> bool:
        """Commit what was saved by hand or pulled, and return whether anything was taken."""
        if not due.has_intake:
            return False
        try:
            if self._transact(intake.take_settled, cold=full_scan):
                return True
        except (Raced, OSError):
            if due.has_work():  # one file that cannot be taken must not hold up every other card
                self._advance(due.ended)
            raise
        # A pulled card may be taken as it is, with no commit.
        return bool(due.saves) and journal.last_seen(due.state.home) != due.state.snapshot.seen

    def _collect_and_start(self, due: _DueWork, took: bool) -> bool:
        """Record the sessions that have ended and carry out the plan. Return whether any did."""
        still_current = None if due.has_intake else due.state
        if (took or due.has_work()) and self._advance(due.ended, still_current):
            return True
        # A session that was never claimed is cleared away without a commit.
        return any(not due.state.home.runs.of(each.id).folder.exists() for each in due.ended)

    def _take_only_saves(self, state: HomeState, full_scan: bool) -> StepResult:
        """Commit what was saved by hand, which could be in the way of a sync."""
        if any(is_settled(each.takes_at, state.now) for each in intake.pending(state)):
            self._transact(intake.take_settled, cold=full_scan)
        return StepResult(busy=True, must_poll=True)

    def report_stall(self, cause: str) -> None:
        """Tell the operator, through the channels, that the watcher is stalled and why."""
        self._jobs.report_stall(read_home(self._index, settle=self._settle), cause)

    def _tick_jobs(self, state: HomeState, result: StepResult) -> StepResult:
        """Run the periodic jobs. While the board keeps changing, they run only once a second."""
        if result.changed:
            if time.monotonic() < self._ticked_at + _JOB_PATIENCE:
                return result
            state = read_home(self._index, settle=self._settle)
        if not _is_trustworthy(state):
            return result
        if self._jobs.must_sync_first(state):  # the machine may have slept during this step
            return replace(result, busy=True, must_poll=True)
        self._ticked_at = time.monotonic()
        changes: list[bool] = []

        def transact(work: Callable[[Draft], None]) -> bool:
            def after_others(draft: Draft) -> None:
                if draft.board.other_dispatcher:  # a sync has handed over since the scan
                    raise Raced(HOME_RECORD)
                intake.take_from_git(draft)
                work(draft)

            changes.append(self._transact(after_others))
            return changes[-1]

        wake_at, busy = self._jobs.tick(state, transact)
        changed = result.changed or any(changes)
        wake_at = min(filter(None, (wake_at, result.wake_at)), default=None)
        return replace(
            result, changed=changed, wake_at=wake_at, busy=result.busy or busy or changed
        )

    def _advance(self, ended: list[Session], recent: HomeState | None = None) -> bool:
        """Record the ended sessions, move and start cards, and return whether anything changed."""

        def advance(draft: Draft) -> None:
            if not self._jobs.must_sync_first(draft.state):
                self._dispatcher.advance(draft, ended, standbys)

        with ExitStack() as standbys:
            return self._transact(advance, recent=recent)

    def _transact(
        self, work: Callable[[Draft], None], *, cold: bool = False, recent: HomeState | None = None
    ) -> bool:
        """Run `work` in a transaction, log its commits, and return whether anything changed."""
        try:
            with transaction(
                self._index, cold=cold, settle=self._settle, patience=_LOCK_PATIENCE, recent=recent
            ) as draft:
                work(draft)
        except Unwritable as error:
            if error.file is None or error.file.version in self._index.unwritable():
                raise Refusal(str(error)) from None
            # From now on it is a problem on the board, and the other cards go on.
            self._index.mark_unwritable(error.file.version, error.message)
            raise Raced(error.file.path) from None
        for commit in draft.commits:
            self._log(commit.message.partition("\n")[0])
        return bool(draft.commits or draft.replacements())


def _is_trustworthy(state: HomeState) -> bool:
    """Return whether the scanned files can be relied on to be the board.

    While another process holds the home's lock, during a merge, or on another branch, they may be
    half-written or belong to that branch.
    """
    return not (
        isinstance(state, UnlockedHomeState) or git_busy.obstacle(state.home, state.snapshot.head)
    )


def _result(due: _DueWork, *, took: bool, changed: bool) -> StepResult:
    """Return what the watcher has to wait for after a step."""
    state, plan = due.state, Plan() if changed else due.plan
    edits = intake.pending(state)
    for edit in edits:
        if edit.takes_at and edit.takes_at > state.now:
            plan.wake_by(edit.takes_at)
    if plan.wake_at and plan.wake_at <= state.now:
        plan.wake_at = None
    running = any(state.home.runs.of(id).folder.exists() for id in state.board.live)
    delayed = (id for id, wait in plan.waits.items() if wait.reason is WaitReason.RETRY_DELAY)
    retrying = any(not _is_paused(state.board, id, state.now) for id in delayed)
    return StepResult(
        changed=changed,
        wake_at=plan.wake_at,
        busy=bool(changed or edits or running or retrying),
        must_poll=bool(edits or running or state.snapshot.keeping),
        cold_edits=any(is_cold(each.path) for each in state.file_changes),
        files=len(state.snapshot.files) + state.snapshot.closed.card_count,
        expects_work=bool(edits or running) and not state.board.other_dispatcher,
        stuck_save=_name_of(due.saves[0]) if due.saves and not took else None,
    )


def _name_of(change: intake.Change) -> str:
    if isinstance(change, FileChange):
        return change.path
    return f"the card {change.id}" if isinstance(change, CardChange) else change.id


def _is_paused(board: Board, card_id: str, now: datetime) -> bool:
    return bool(board.pause(now)) or route_of(board, board.cards[card_id], now).profile is None
