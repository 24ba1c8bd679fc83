"""Runs one sync: fetch, merge and push. The home is never locked while the network is in use."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from hermit.model.errors import Refusal
from hermit.model.settings.config import HomeRecord, SyncSettings
from hermit.model.text import one_line
from hermit.store.git import git_busy, packing
from hermit.store.git.commits import CommitNote
from hermit.store.git.history import History
from hermit.store.home import Home
from hermit.store.layout import HOME_RECORD
from hermit.store.local import sync_state
from hermit.store.local.sync_state import SyncState
from hermit.store.transaction.transaction import clock
from hermit.sync.errors import SyncError, SyncErrorCause
from hermit.sync.remote import Remote
from hermit.system.git_calls import GitFailed
from hermit.system.locks import locked

_TRIES = 8


@dataclass(kw_only=True)
class Synced:
    """What one sync did."""

    remote: str
    received: int = 0  # how many commits
    sent: int = 0
    new_branch: str | None = None  # the branch's name, if the push created it on the remote
    notes: list[CommitNote] = field(default_factory=list)  # on what both sides had changed


def sync(home: Home, settings: SyncSettings, *, rejoin: bool = False) -> Synced:
    """Fetch, merge and push, and start again if another clone pushed in the meantime."""
    with sync_attempt(home, settings, rejoin=rejoin) as attempt:
        for _ in attempt.tries():
            attempt.receive()
            _stand_down_if_asked(home)
            if attempt.send(attempt.head()[0]):
                break
    return attempt.synced


def _stand_down_if_asked(home: Home) -> None:
    """Hand over to a clone that has asked to be the dispatcher, even if no watcher runs here."""
    with suppress(FileNotFoundError):  # a transaction has set it aside; the next sync sees it
        if b"successor:" in (home.root / HOME_RECORD).read_bytes():
            from hermit.actions.commands import change  # slow to import, and seldom needed
            from hermit.dispatch.role import hand_over_if_requested

            change(home, hand_over_if_requested)


@contextmanager
def sync_attempt(
    home: Home, settings: SyncSettings, *, rejoin: bool = False
) -> Iterator["SyncAttempt"]:
    """Hold the lock that allows one sync at a time, and record its result for the board to show."""
    with _lock(home, settings):
        try:
            yield SyncAttempt(home, settings, rejoin)
        except (Refusal, OSError) as error:
            _record_failure(home, error)
            raise
        state = sync_state.stored(home)
        sync_state.save(home, SyncState(synced_at=clock(), remote=state.remote, tip=state.tip))


def check_dispatcher(home: Home, settings: SyncSettings) -> None:
    """Fetch, only to learn whether another clone has forced a takeover."""
    with _lock(home, settings):
        if branch := home.git.head().branch:
            _note_forced_takeover(home, Remote.of(home, branch, settings).fetch())


def _note_forced_takeover(home: Home, tip: str | None) -> None:
    """Record whether the remote's commit names another clone as the new dispatcher.

    This needs only a fetch, so it works even when the merge fails or is not wanted.
    """
    state, host = sync_state.stored(home), tip and _new_dispatchers_host(home, tip)
    if host != state.replaced_by:
        sync_state.save(home, replace(state, replaced_by=host))


def _new_dispatchers_host(home: Home, tip: str) -> str | None:
    git, shared = home.git, None
    with suppress(GitFailed):
        shared = git.run("merge-base", "HEAD", tip).decode().strip()
    if shared in (None, tip):  # with no history in common, it is another home
        return None
    versions = [git.tree(commit, [HOME_RECORD]).get(HOME_RECORD) for commit in (shared, tip)]
    if versions[0] == versions[1]:
        return None
    from hermit.store.scan.index import Index  # slow to import, and seldom needed

    with Index(home) as index:
        before, theirs = (index.read_past(HomeRecord, v, None) if v else None for v in versions)
    if theirs is None or theirs.dispatcher in (None, home.clone_id, before and before.dispatcher):
        return None
    return theirs.host or "another machine"


def _lock(home: Home, settings: SyncSettings) -> AbstractContextManager[int]:
    busy = Refusal("another sync is still under way; try again")
    path = home.private / "sync.lock"
    return locked(path, 2 * settings.timeout, busy=busy, waiting_for="another sync")


def _record_failure(home: Home, error: Exception) -> None:
    if not isinstance(error, SyncError):
        cause, _, fix = one_line(str(error)).rpartition("; ")
        error = SyncError(
            SyncErrorCause.SYNC_FAILED, cause or fix, fix if cause else "hermit board.sync"
        )
    sync_state.save(
        home, sync_state.stored(home).failed(error.code, error.cause, error.fix, clock())
    )


class SyncAttempt:
    """The steps of one sync with the remote, which count what they did in `synced`."""

    def __init__(self, home: Home, settings: SyncSettings, rejoin: bool) -> None:
        self._home, self._git, self._rejoin = home, home.git, rejoin
        self._remote = remote = Remote.of(home, self.head()[1], settings)
        self.synced = Synced(remote=remote.name)
        self._tip: str | None = None
        if (state := sync_state.stored(home)).remote != remote.identity:
            packing.adopt_if_hatched(home)
            # If the remote's URL has changed, git's tracking branch is still that of the old one.
            shared = None if state.remote else remote.last_fetched()
            sync_state.save(home, replace(state, remote=remote.identity, tip=shared))

    def tries(self) -> Iterator[int]:
        """Yield once for each try at pushing, and raise a `SyncError` if all are used up."""
        yield from range(_TRIES)
        cause = f"{self._remote.name} rejected {_TRIES} pushes, since it had moved on each time"
        raise SyncError(SyncErrorCause.PUSH_REJECTED, cause, "try again: hermit board.sync")

    def receive(self) -> str:
        """Fetch and merge the remote's commits, and return the new HEAD."""
        self._tip = tip = self._remote.fetch()
        try:
            self._refuse_rewritten(tip)
            if tip:
                self.merge(tip)
                self._remember(synced_at=clock(), tip=tip, replaced_by=None)
        except Refusal:
            _note_forced_takeover(self._home, tip)
            raise
        return self.head()[0]

    def merge(self, commit: str) -> None:
        """Merge a commit into this clone's branch, unless the branch has it already."""
        head = self.head()[0]
        if not self._git.is_ancestor(commit, head):
            from hermit.sync.merge.merging import merge  # imported late: most syncs need no merge

            self.synced.notes += merge(self._home, commit, self._remote.name, rejoin=self._rejoin)
            self.synced.received += History(self._git).count(commit, head)

    def send(self, commit: str) -> bool:
        """Push a commit unless the remote has it. Return False if another clone pushed first."""
        if commit != self._tip:
            if not self._remote.push(commit):
                return False
            self.synced.sent += History(self._git).count(commit, self._tip)
            if self._tip is None:
                self.synced.new_branch = self._remote.branch.removeprefix("refs/heads/")
            self._remember(tip=commit)
        return True

    def head(self) -> tuple[str, str]:
        """Return this clone's commit and branch."""
        head = self._git.head()
        if obstacle := git_busy.obstacle(self._home, head):
            raise git_busy.GitBusy(obstacle)
        if head.commit is None or head.branch is None:
            raise Refusal("this home has no commit yet; run `hermit watcher.run --until-idle`")
        return head.commit, head.branch

    def _refuse_rewritten(self, tip: str | None) -> None:
        """Refuse to sync if the remote no longer has the commit of the last sync.

        A push would bring back what someone may have removed on purpose, such as a secret.
        """
        shared = sync_state.stored(self._home).tip
        if self._rejoin or shared is None or shared == tip:
            return
        is_kept_there = tip is not None and self._git.is_ancestor(shared, tip)
        if not is_kept_there and self._git.is_ancestor(shared, self.head()[0]):
            cause = f"the history on {self._remote.name} was rewritten, and lacks {shared[:7]}"
            fix = (
                "to join it with this clone's, which pushes that again: hermit board.sync --rejoin"
            )
            raise SyncError(SyncErrorCause.HISTORY_REWRITTEN, cause, fix)

    def _remember(self, **changes: Any) -> None:
        sync_state.save(self._home, replace(sync_state.stored(self._home), **changes))
