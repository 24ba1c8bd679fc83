"""Chooses the one clone that dispatches, and hands that role over to another clone."""

import socket
from dataclasses import replace

from hermit.actions.pauses import write_home_record
from hermit.model.cards.events import WATCHER
from hermit.model.settings.config import HomeRecord
from hermit.store.git.commits import CommitNote
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft


def with_this_clone_dispatching(state: HomeState) -> HomeRecord:
    """Return the home's record with this clone as its dispatcher."""
    return _naming(state.home_record, state.home.clone_id, socket.gethostname())


def with_handover_request(state: HomeState) -> HomeRecord:
    """Return the home's record with a request to hand the dispatcher's role to this clone."""
    host = socket.gethostname()
    return replace(state.home_record, successor=state.home.clone_id, successor_host=host)


def note_of(record: HomeRecord, by: str) -> CommitNote:
    """Return the commit note for a change to the home's record."""
    if record.successor:
        return CommitNote("takeover", "home", by, f"asked for from {record.successor_host}")
    return CommitNote("dispatching", "home", by, f"from {record.host}")


def become_dispatcher(draft: Draft, by: str) -> None:
    _write(draft, with_this_clone_dispatching(draft.state), by)
    draft.board.other_dispatcher = None


def is_handover_requested(state: HomeState) -> bool:
    return state.home_record.successor is not None and not state.board.other_dispatcher


def hand_over_if_requested(draft: Draft) -> None:
    """Hand the dispatcher's role to the clone that has asked for it, if one has.

    This commit follows every claim that this clone has made, so the successor has them all
    before it starts anything.
    """
    if is_handover_requested(draft.state):
        old = draft.state.home_record
        _write(draft, _naming(old, old.successor, old.successor_host), WATCHER)
        if old.successor != draft.home.clone_id:
            draft.board.other_dispatcher = old.successor_host or "another machine"
        draft.seal()


def _naming(record: HomeRecord, clone: str | None, host: str | None) -> HomeRecord:
    return replace(record, dispatcher=clone, host=host, successor=None, successor_host=None)


def _write(draft: Draft, record: HomeRecord, by: str) -> None:
    write_home_record(draft, record)
    draft.note(*note_of(record, by))
