"""Reading a home, and changing it one whole step at a time."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import TypeVar

from hermit.model.errors import Refusal
from hermit.model.fields.time_format import to_millisecond
from hermit.store.git import git_busy
from hermit.store.home import Home
from hermit.store.home_version import require_known
from hermit.store.local import spending
from hermit.store.scan.files import Raced
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.secrets.secrets_file import keep_out_of_git
from hermit.store.transaction import journal
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.journal import Applier
from hermit.system.locks import locked

T = TypeVar("T")

LOCK_PATIENCE = 60.0
_RETRY_PATIENCE = 3.0
_RECENT = 0.2


class HomeBusy(Refusal):
    pass


class UnlockedHomeState(HomeState):
    """A look that could not wait for a transaction, so a card may only seem gone or moved."""


def clock() -> datetime:
    return to_millisecond(datetime.now(UTC))


@contextmanager
def home_lock(home: Home, patience: float = LOCK_PATIENCE) -> Iterator[int]:
    """Hold the home's lock, having first finished or undone whatever a kill interrupted."""
    require_known(home.root)
    fix = "try again, and if it stays so, see `hermit doctor`"
    busy = HomeBusy(f"another hermit process has kept the home locked; {fix}")
    holder = "another process that holds the home's lock"
    with locked(home.private / "lock", patience, busy=busy, waiting_for=holder) as lock:
        Applier(home, lock).recover()
        yield lock


def look(index: Index, *, cold: bool = False, settle: float | None = None) -> HomeState:
    """The home as it is. This takes the lock only if it meets a transaction half-way."""
    home = index.home
    require_known(home.root)

    def state(kind: type[HomeState] = HomeState) -> HomeState:
        return kind(index, index.snapshot(cold=cold), clock(), settle)

    def undisturbed_survey() -> HomeState | None:
        seen = journal.last_seen(home)
        if journal.is_open(home):
            return None
        found = state()
        return None if journal.is_open(home) or journal.last_seen(home) != seen else found

    def survey_between_transactions() -> HomeState:
        if found := undisturbed_survey():
            return found
        # A recovery that is stuck must not hide the board, or keep a pause from its workers.
        with suppress(Refusal, OSError), home_lock(home, _RETRY_PATIENCE):
            return state()
        return undisturbed_survey() or state(UnlockedHomeState)

    return retrying(survey_between_transactions)


@contextmanager
def transaction(
    index: Index,
    *,
    cold: bool = False,
    settle: float | None = None,
    patience: float = LOCK_PATIENCE,
    recent: HomeState | None = None,
) -> Iterator[Draft]:
    """One try. On `Raced`, or any other exception, nothing has changed.

    A `recent` survey that nothing has been drafted on saves a second look, if it still holds.
    """
    home = index.home
    with home_lock(home, patience) as lock:
        recent = recent if recent and _still_holds(recent) else None
        snapshot = recent.snapshot if recent else index.snapshot(cold=cold)
        # Asked before the draft is made, since a claim starts a supervisor.
        if obstacle := git_busy.obstacle(home, snapshot.head) or git_busy.foreign_lock(home):
            raise git_busy.GitBusy(obstacle)
        git_busy.adopt_branch(home, snapshot.head)
        keep_out_of_git(home)
        draft = Draft(recent or HomeState(index, snapshot, clock(), settle))
        yield draft
        draft.seal()
        changes = draft.replacements()
        draft.state.unapproved.record()
        spending.record_pulled(draft.state)
        if draft.commits or changes:
            done = Applier(home, lock).apply(snapshot.head, draft.commits, changes, draft.now)
            index.trees.note_commit(done)
        elif snapshot.head.commit and snapshot.seen != snapshot.head.commit:
            journal.mark_seen(home, snapshot.head.commit)
        for step in draft.afterwards:
            step()


def _still_holds(state: HomeState) -> bool:
    """A save or someone else's commit since then is caught when the draft is applied."""
    snapshot = state.snapshot
    same_commit = journal.last_seen(state.home) == snapshot.seen == snapshot.head.commit
    is_fresh = 0 <= (clock() - state.now).total_seconds() < _RECENT
    return same_commit and is_fresh and not isinstance(state, UnlockedHomeState)


def retrying(work: Callable[[], T]) -> T:
    """Do the work over for as long as a save or a short git command gets in its way."""
    deadline = time.monotonic() + _RETRY_PATIENCE
    while True:
        last_try = time.monotonic() > deadline
        try:
            return work()
        except Raced as race:
            if last_try:
                raise Refusal(f"{race} keeps changing; try again once it is saved") from None
        except git_busy.GitBusy as busy:
            if last_try or not busy.obstacle.brief:
                raise
        time.sleep(0.02)
