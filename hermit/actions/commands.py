"""Runs an action in a transaction, so that a command changes a home completely or not at all."""

import os
from collections.abc import Callable
from typing import TypeVar

from hermit.actions.cards.drafted_plans import follow_decisions
from hermit.actions.intake.intake import take_from_git
from hermit.actions.stops import stop_moved_or_paused_sessions
from hermit.model.cards.events import QUEUED, WATCHER, Event, EventType
from hermit.model.errors import Refusal
from hermit.model.rules.plan import folder_for
from hermit.store.home import Home
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import LOCK_PATIENCE, retrying, transaction

T = TypeVar("T")


def require_operator() -> None:
    """Raise a refusal if this process runs inside a worker's session."""
    if os.environ.get("HERMIT_SESSION"):
        raise Refusal("inside a session, hermit only reads; act with `hermit worker.*` instead")


def as_operator(home: Home, work: Callable[[Draft], T]) -> T:
    """Run `work` in a transaction and return its result, but refuse if a worker is the caller."""
    require_operator()
    return change(home, work)


def rehearse_as_operator(home: Home, work: Callable[[Draft], T]) -> T:
    """Return what `as_operator` would return, or raise what it would raise, but change nothing."""
    require_operator()

    def attempt() -> T:
        with transaction(index, dry_run=True) as draft:
            return _draft_change(draft, work)

    with Index(home) as index:
        return retrying(attempt)


def change(
    home: Home,
    work: Callable[[Draft], T],
    patience: float = LOCK_PATIENCE,
    *,
    cold: bool = False,
    settle: float | None = None,
) -> T:
    """Run `work` in a transaction on the home, and return its result.

    The transaction is retried if a file changes meanwhile. So `work` may be called more than once,
    and must change nothing outside its draft.
    """

    def attempt() -> T:
        with transaction(index, patience=patience, cold=cold, settle=settle) as draft:
            result = _draft_change(draft, work)
        stop_moved_or_paused_sessions(draft.state)
        return result

    with Index(home) as index:
        return retrying(attempt)


def _draft_change(draft: Draft, work: Callable[[Draft], T]) -> T:
    take_from_git(draft)
    result = work(draft)
    follow_decisions(draft, take_saves=True)
    _refile_queued_cards(draft)
    return result


def transact_in(home: Home) -> Callable[[Callable[[Draft], None]], bool]:
    """Return a function that runs work in a transaction, for a command that runs a periodic job."""

    def transact(work: Callable[[Draft], None]) -> bool:
        change(home, work)
        return True

    return transact


def _refile_queued_cards(draft: Draft) -> None:
    """Move the changed cards and their children to the queue folder that now fits each.

    This keeps the folders right when no watcher is running. Only a watcher starts work.
    """
    board, changed = draft.board, set(draft.changed_cards)
    for entry in list(board.cards.values()):
        concerned = entry.id in changed or not changed.isdisjoint(entry.card.parents)
        held = board.is_being_edited(entry.id) or board.config_edit
        if concerned and not held and entry.status in QUEUED and entry.session is None:
            folder = folder_for(board, entry, draft.now)
            if folder is not entry.status:
                draft.log(entry, Event(at=draft.now, event=EventType.FILED, by=WATCHER, to=folder))
