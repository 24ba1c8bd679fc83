"""Runs one cleanup: applies each rule, removes what may go, and announces what is to go next.

The watcher runs this once a day as a process of its own, and `hermit board.gc` runs it at once.
It makes no commit, and holds the home's lock only for moments.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermit.cleanup import branches, caches, logs, notices, records, workspaces, worktrees
from hermit.cleanup.candidates import Candidate, Verdict, half_removed
from hermit.model.cards.branches import is_slug
from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.notice import Notice, Topic
from hermit.model.text import one_line
from hermit.store.git import git_busy, packing
from hermit.store.home import Home
from hermit.store.local import cleanup_state, outbox
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import UnlockedHomeState, clock, read_home, retrying
from hermit.system import locks

_PATIENCE = 600.0  # seconds to wait for another cleanup
_ASKED_TO_KEEP = "you keep it, until `hermit home.keep --release`"


@record
class Leftover:
    """A folder or branch that a cleanup removed or kept, with its size and the reason."""

    kind: str
    path: str
    bytes: int
    reason: str
    files: tuple[str, ...] = ()  # of a worktree, the files that git ignores


@dataclass(kw_only=True)
class Cleanup:
    """The result of a cleanup: what was removed, and what was kept."""

    dry_run: bool
    removed: list[Leftover] = field(default_factory=list)
    kept: list[Leftover] = field(default_factory=list)
    packed: bool = False  # whether the home has a repository of its own, which `board.gc` packs


def clean_up(
    home: Home, *, by_hand: bool = False, keep_logs: float | None = None, dry_run: bool = False
) -> Cleanup:
    """Remove what finished cards have left behind. `keep_logs` overrides the config's.

    `by_hand` is for `board.gc`, which waits for nothing that the operator has now asked for. It
    also reads the whole archive, and so finds what a card left under an earlier name.
    """
    busy, index = Refusal("another cleanup does not end; try again"), Index(home)
    lock = home.private / "cleanup.lock"
    # The cache is not saved, since no other command needs the old records that this reads.
    with locks.locked(lock, _PATIENCE, busy=busy, waiting_for="the watcher's cleanup"):
        with closing(index.cache):
            state = retrying(lambda: _read_board(index))
            state.cards.load(id for id in state.cards.ids if by_hand or not is_slug(id))
            result = _Run(state, by_hand=by_hand, dry_run=dry_run).finish(keep_logs)
        result.packed = by_hand and packing.is_own_repository(home)
        if result.packed and not dry_run:
            packing.pack_now(home)
    return result


def _read_board(index: Index) -> HomeState:
    """Read the home, and refuse if its files may not be the board, as on another branch."""
    state = read_home(index)
    if obstacle := git_busy.obstacle(state.home, state.snapshot.head):
        raise git_busy.GitBusy(obstacle)
    if isinstance(state, UnlockedHomeState):
        raise Refusal("another hermit process has kept the home locked; try again")
    return state


class _Run:
    """One cleanup in progress."""

    def __init__(self, state: HomeState, *, by_hand: bool, dry_run: bool) -> None:
        self._state, self._home, self._by_hand = state, state.home, by_hand
        self._result = Cleanup(dry_run=dry_run)
        self._before = cleanup_state.stored(self._home)
        self._large_since = dict(self._before.large_since)
        self._waiting: dict[Candidate, int] = {}  # the sizes of what must be announced first
        self._stuck: list[Leftover] = []  # what stays until the operator acts
        announced, self._announced = self._before.announced, None
        if announced and notices.is_valid(state, announced):
            self._announced = notices.with_today_counted(state, announced)
        self._removal_time = (
            notices.removal_time(state, self._announced) if self._announced else None
        )
        self._is_due = self._removal_time is not None and state.now >= self._removal_time

    def finish(self, keep_logs: float | None) -> Cleanup:
        """Deal with every candidate, and then record what is left."""
        for candidate in self._candidates(keep_logs):
            self._deal_with(candidate)
        if not self._result.dry_run:
            records.tidy(self._state)
            self._announce_and_save()
        return self._result

    def _candidates(self, keep_logs: float | None) -> Iterator[Candidate]:
        state, by_hand = self._state, self._by_hand
        keep_logs = state.board.config.keep_logs if keep_logs is None else keep_logs
        yield from half_removed(self._home)
        yield from workspaces.candidates(state, by_hand=by_hand)
        yield from logs.candidates(state, keep_logs, by_hand=by_hand)
        yield from worktrees.candidates(state)
        yield from branches.candidates(state)  # after the worktrees that have them checked out
        yield from caches.candidates(state, self._large_since, by_hand=by_hand)

    def _deal_with(self, candidate: Candidate) -> None:
        kind, path, verdict, reason, *_ = candidate
        found = Leftover(
            kind=kind, path=path, bytes=candidate.size(), reason=reason, files=candidate.files
        )
        is_named = self._is_named(candidate)
        if verdict is Verdict.KEEP:
            self._keep(found)
        elif cleanup_state.is_kept(self._home, candidate.name):
            self._keep(replace(found, reason=_ASKED_TO_KEEP))
        elif verdict is Verdict.REMOVE or (is_named and self._is_due):
            self._remove(candidate, found)
        else:
            self._waiting[candidate] = found.bytes
            when = "a week after a notice has named it to you"
            if is_named and self._removal_time:
                when = f"from {self._removal_time.astimezone(self._state.board.config.zone).date()}"
            found = replace(found, reason=f"{reason}; it goes {when}")
            self._result.kept.append(found)
            if self._announced and not self._removal_time:  # the notice cannot be delivered
                self._stuck.append(found)

    def _is_named(self, candidate: Candidate) -> bool:
        stamps = self._announced.stamps if self._announced else {}
        return stamps.get(candidate.path) == candidate.stamp

    def _keep(self, found: Leftover) -> None:
        self._result.kept.append(found)
        self._stuck.append(found)

    def _remove(self, candidate: Candidate, found: Leftover) -> None:
        try:
            if not self._result.dry_run:
                candidate.remove()
        except (Refusal, OSError) as error:
            self._keep(replace(found, reason=f"it could not be removed: {error}"))
        else:
            self._result.removed.append(found)

    def _announce_and_save(self) -> None:
        """Close the open notice once all that it names is dealt with, and post the next one."""
        state, announced, last_at = self._state, self._announced, self._before.announced_at
        if self._before.announced and not announced:
            outbox.withdraw(self._home, self._before.announced.notice)
            last_at = None
        if announced and not any(map(self._is_named, self._waiting)):
            outbox.withdraw(self._home, announced.notice)
            announced = None
        if not announced and notices.is_worth_a_notice(list(self._waiting), last_at, state.now):
            announced, last_at = notices.announce(state, self._waiting), state.now
        after = replace(
            self._before, announced=announced, announced_at=last_at, large_since=self._large_since
        )
        kept = cleanup_state.Kept(count=len(self._stuck), bytes=sum(e.bytes for e in self._stuck))
        cleanup_state.save(self._home, after, kept)


def main() -> None:
    """Clean up the home in the first argument, and tell the operator if that fails."""
    os.nice(10)
    home = Home.at(Path(sys.argv[1]))
    try:
        clean_up(home)
    except git_busy.GitBusy:
        pass  # the watcher reports that itself
    except Exception as error:
        now, text = clock(), f"The daily cleanup failed: {one_line(str(error), 300)}"
        key = f"cleanup failed {now:%G-%V}"
        outbox.post(
            home, Notice(at=now, topic=Topic.ALERT, text=text, fix="hermit board.gc", key=key)
        )
        raise
