"""Detects from a fetch, before anything is merged, that another clone has forced a takeover."""

from contextlib import suppress
from dataclasses import replace

from hermit.model.settings.config import HomeRecord
from hermit.store.home import Home
from hermit.store.layout import HOME_RECORD
from hermit.store.local import sync_state
from hermit.system.git_calls import GitFailed


def note_replacement(home: Home, tip: str | None) -> None:
    """Record whether the remote's commit names a new dispatcher, and not this clone."""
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
