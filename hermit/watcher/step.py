"""One look at the home, and whatever follows from it."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial

from hermit.actions.intake import intake
from hermit.actions.stops import stop_what_must_end
from hermit.budget import caps
from hermit.dispatch.dispatcher import Dispatcher, is_due, plan_for
from hermit.dispatch.endings import clear_litter, ended_sessions
from hermit.model.board import Board
from hermit.model.errors import Refusal
from hermit.model.rules import why
from hermit.model.rules.plan import Plan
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
from hermit.store.transaction.transaction import UnlockedHomeState, look, transaction
from hermit.watcher.jobs import PeriodicJobs
from hermit.watcher.worktree_cleanup_job import WorktreeCleanupJob

# Short, because workers cannot be stopped while the watcher waits.
_LOCK_PATIENCE = 1.0
_DUTY_PATIENCE = 1.0


@dataclass(frozen=True, kw_only=True)
class StepResult:
    """What the watcher has to wait for."""

    changed: bool = False  # it should look again at once
    wake_at: datetime | None = None
    busy: bool = False  # a worker runs, or a retry or an edit is pending
    watchful: bool = False  # something may happen that sends no event
    cold_edits: bool = False
    files: int = 0  # that the look covered
    expects_work: bool = False
    untaken: str | None = None  # a change that was due, and that the step left as it was


class Stepper:
    def __init__(
        self,
        index: Index,
        dispatcher: Dispatcher,
        settle: float | None,
        say: Callable[[str], None],
        jobs: PeriodicJobs | None = None,
    ) -> None:
        self._index, self._dispatcher = index, dispatcher
        self._settle, self._say = settle, say
        self._sweeper, self._jobs = WorktreeCleanupJob(), jobs or PeriodicJobs()
        self._ticked_at = time.monotonic()
        self._has_begun = False

    def step(self, *, thorough: bool) -> StepResult:
        """`thorough` also covers the files that the plan does not depend on."""
        state = look(self._index, cold=thorough, settle=self._settle)
        stop_what_must_end(state)
        if not self._has_begun and state.board.copy_of:
            reason = why.other_dispatcher(state.board, state.now)
            self._say(f"{reason.cause}; {reason.fix}")
        self._has_begun = True
        if self._jobs.must_sync_first(state):
            return self._take_only_saves(state, thorough)
        if thorough:
            clear_litter(state)
            keep_out_of_git(state.home)
            self._sweeper.sweep(state)
            self._index.prune(state.snapshot, state.board.config.zone)
        ended = ended_sessions(state)
        settled = [each for each in intake.pending(state) if is_settled(each.takes_at, state.now)]
        unreviewed = state.snapshot.seen != state.snapshot.head.commit
        plan = cache(partial(plan_for, state))  # a step that has work in any case is spared it

        def has_work() -> bool:
            if ended or is_due(state, plan()):
                return True
            matters = caps.matters(state, plan()) and _is_trustworthy(state)
            return matters and caps.look_at_budget(state)

        try:
            took = bool(settled or unreviewed) and self._transact(
                intake.take_settled, cold=thorough
            )
        except (Raced, OSError):
            if has_work():  # one file that cannot be taken must not hold up every other card
                self._advance(ended)
            raise
        if settled and not took:  # a pulled card may be taken as it is, with no commit
            took = journal.last_seen(state.home) != state.snapshot.seen
        recent = None if settled or unreviewed else state
        advanced = (took or has_work()) and self._advance(ended, recent)
        # A session that was never claimed is cleared away without a commit.
        cleared = any(not state.home.runs.of(each.id).folder.exists() for each in ended)
        changed = took or advanced or cleared
        outlook = _outlook(state, Plan() if changed else plan(), changed=changed)
        if settled and not took:
            name = settled[0].path if isinstance(settled[0], FileChange) else settled[0].id
            name = f"the card {name}" if isinstance(settled[0], CardChange) else name
            outlook = replace(outlook, untaken=name)
        return self._tick(state, outlook)

    def _take_only_saves(self, state: HomeState, thorough: bool) -> StepResult:
        """Commit what was saved by hand, which could be in the way of a sync."""
        if any(is_settled(each.takes_at, state.now) for each in intake.pending(state)):
            self._transact(intake.take_settled, cold=thorough)
        return StepResult(busy=True, watchful=True)

    def sound_alarm(self, cause: str) -> None:
        self._jobs.sound_alarm(look(self._index, settle=self._settle), cause)

    def _tick(self, state: HomeState, outlook: StepResult) -> StepResult:
        """Duties wait for a look at which nothing moved, but not for long."""
        if outlook.changed:
            if time.monotonic() < self._ticked_at + _DUTY_PATIENCE:
                return outlook
            state = look(self._index, settle=self._settle)
        if not _is_trustworthy(state):
            return outlook
        if self._jobs.must_sync_first(state):  # the machine may have slept during this step
            return replace(outlook, busy=True, watchful=True)
        self._ticked_at = time.monotonic()
        changes: list[bool] = []

        def transact(work: Callable[[Draft], None]) -> bool:
            def after_others(draft: Draft) -> None:
                if draft.board.other_dispatcher:  # a sync has handed over since the look
                    raise Raced(HOME_RECORD)
                intake.take_from_git(draft)
                work(draft)

            changes.append(self._transact(after_others))
            return changes[-1]

        wake_at, busy = self._jobs.tick(state, transact)
        changed = outlook.changed or any(changes)
        wake_at = min(filter(None, (wake_at, outlook.wake_at)), default=None)
        return replace(
            outlook, changed=changed, wake_at=wake_at, busy=outlook.busy or busy or changed
        )

    def _advance(self, ended: list[Session], recent: HomeState | None = None) -> bool:
        def advance(draft: Draft) -> None:
            if not self._jobs.must_sync_first(draft.state):
                self._dispatcher.advance(draft, ended, standbys)

        with ExitStack() as standbys:
            return self._transact(advance, recent=recent)

    def _transact(
        self, work: Callable[[Draft], None], *, cold: bool = False, recent: HomeState | None = None
    ) -> bool:
        """Whether anything changed."""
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
            self._say(commit.message.partition("\n")[0])
        return bool(draft.commits or draft.replacements())


def _is_trustworthy(state: HomeState) -> bool:
    """Otherwise the files may be another branch's, or half-way."""
    return not (
        isinstance(state, UnlockedHomeState) or git_busy.obstacle(state.home, state.snapshot.head)
    )


def _outlook(state: HomeState, plan: Plan, *, changed: bool) -> StepResult:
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
        watchful=bool(edits or running or state.snapshot.keeping),
        cold_edits=any(is_cold(each.path) for each in state.file_changes),
        files=len(state.snapshot.files),
        expects_work=bool(edits or running) and not state.board.other_dispatcher,
    )


def _is_paused(board: Board, card_id: str, now: datetime) -> bool:
    rest = board.profile_pauses.get(board.worker(board.cards[card_id]))
    return bool(board.pause(now) or (rest and rest.holds(now)))
