"""The commands `board.sync` and `home.takeover`, which first commit whatever has been saved."""

import time
from dataclasses import replace

from hermit.actions.commands import change, require_operator
from hermit.actions.intake import intake
from hermit.dispatch.collection import collect
from hermit.dispatch.role import (
    become_dispatcher,
    note_of,
    with_handover_request,
    with_this_clone_dispatching,
)
from hermit.model.cards.events import OPERATOR
from hermit.model.errors import Refusal
from hermit.model.settings.config import SyncSettings
from hermit.routines import cursors
from hermit.store.git import commits, git_busy
from hermit.store.git.commits import PendingCommit
from hermit.store.home import Home
from hermit.store.layout import HOME_RECORD
from hermit.store.local import sync_state
from hermit.store.scan.debounce import DELETED_AFTER
from hermit.store.scan.files import Content
from hermit.store.scan.index import Index
from hermit.store.scan.unapproved import release_resumes
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import clock, home_lock, read_home
from hermit.store.yaml.rendering import render
from hermit.sync.errors import SyncError
from hermit.sync.syncing import Synced, sync, sync_attempt
from hermit.watches import saved_states


def sync_now(home: Home, remote: str | None, *, rejoin: bool) -> Synced:
    """Commit pending saves, and then sync. `rejoin` allows a rewritten or unrelated history."""
    require_operator()
    settings = _commit_saves(home)
    return sync(home, replace(settings, remote=remote or settings.remote), rejoin=rejoin)


def _commit_saves(home: Home) -> SyncSettings:
    """Commit every pending save without the usual debounce, and return the sync settings.

    This waits the moment that a deletion needs to count, but not for a file that is still being
    written.
    """

    def take(draft: Draft) -> tuple[SyncSettings, float]:
        due = (each.takes_at for each in intake.pending(draft.state) if each.takes_at)
        waits = [(moment - draft.now).total_seconds() for moment in due]
        intake.take_settled(draft)
        _collect_outcomes(draft)
        soon = (wait for wait in waits if wait <= DELETED_AFTER)
        return draft.board.config.sync or SyncSettings(), max(soon, default=0.0)

    settings, wait = change(home, take, cold=True, settle=0.0)
    if wait > 0:
        time.sleep(wait + 0.01)
        settings, _ = change(home, take, cold=True, settle=0.0)
    return settings


def _collect_outcomes(draft: Draft) -> None:
    """Record the outcome of each session that has ended in this clone.

    A clone that has handed over may have no watcher to do that, and the work would be done again.
    """
    for session_id in list(draft.board.live):
        session = draft.home.runs.of(session_id).session()
        if session and session.outcome:
            draft.seal()
            collect(draft, session)


def take_over(home: Home, *, force: bool) -> Synced | None:
    """Make this clone the dispatcher: ask the current one to stop, or with `force` replace it.

    Return the result of the sync that pushed the change, or None if nothing was pushed. The current
    branch becomes the home's branch.
    """
    require_operator()
    git_busy.adopt_branch(home, home.git.head())
    settings = _commit_saves(home)
    has_remote = bool(home.git.run("remote").strip())
    if other := change(home, lambda draft: draft.board.other_dispatcher):
        if not (has_remote or force):
            cause = f"with no git remote, the clone on {other} cannot be asked to stand down"
            raise Refusal(f"{cause}; if it is gone for good: hermit home.takeover --force")
        cursors.start_over_at_takeover(home)
        saved_states.forget_all_but(home, set())  # they date from when it last dispatched
        with home_lock(home):  # a takeover approves any pulled end of a pause
            release_resumes(home)
    synced = None
    try:
        synced = _take_over_by_push(home, settings, force) if has_remote else None
    except SyncError as error:
        if not force:
            fix = f"{error.fix} (or, if the other clone is gone for good: --force)"
            raise SyncError(error.code, error.cause, fix) from None
    if synced is None:
        sync_state.save(home, replace(sync_state.stored(home), replaced_by=None))
        change(home, lambda draft: become_dispatcher(draft, OPERATOR))
    change(home, intake.take_settled)  # holds any pulled card that needs approval
    return synced


def _take_over_by_push(home: Home, settings: SyncSettings, force: bool) -> Synced:
    """Push the takeover commit, and only then add it to this clone's branch.

    In that order, this clone never acts on a takeover that the remote has rejected.
    """
    with sync_attempt(home, settings) as attempt:
        for _ in attempt.tries():
            commit = _takeover_commit(home, attempt.receive(), force)
            if attempt.send(commit):
                attempt.merge(commit)
                break
    return attempt.synced


def _takeover_commit(home: Home, parent: str, force: bool) -> str:
    """Build the commit that names this clone as the dispatcher, or as its successor."""
    with Index(home) as index:
        state = read_home(index)
    must_ask = state.board.other_dispatcher and not force
    record = with_handover_request(state) if must_ask else with_this_clone_dispatching(state)
    if record == state.home_record:
        return parent
    commit = PendingCommit(
        notes=[note_of(record, OPERATOR)], files={HOME_RECORD: Content(render(record))}
    )
    with home_lock(home) as lock:
        return commits.build(home.git, parent, [commit], clock(), lock)
