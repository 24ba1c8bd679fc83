"""The directories in which the operator has taken over a conversation, so no worker starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hermit.model.errors import Refusal
from hermit.model.sessions.session import Session
from hermit.store.home import Home
from hermit.system import locks


@contextmanager
def taken_over(home: Home, session: Session) -> Iterator[None]:
    file = home.private / "takeovers" / session.id
    file.parent.mkdir(exist_ok=True)
    busy = Refusal(f"{session.id} is open in another terminal; leave it there first")
    try:
        with locks.locked(file, 0.5, busy=busy):
            try:
                file.write_bytes(os.fsencode(session.workspace or ""))
                yield
            finally:
                file.unlink()
    finally:
        home.runs.wake_watcher()


def directories(home: Home) -> list[str]:
    """A file that a killed command left is not locked, and counts for nothing."""
    found = []
    for file in (home.private / "takeovers").glob("*"):
        with suppress(FileNotFoundError):
            found += [os.fsdecode(file.read_bytes())] if locks.is_held(file) else []
    return list(filter(None, found))
