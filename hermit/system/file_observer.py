"""Creates watchdog observers, which report the file system's events, as Hermit needs them."""

from contextlib import suppress

from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from hermit.system.folders import allow_deep_walks

_RENAME_PAIRING_DELAY = 0.02  # seconds


def new_observer() -> BaseObserver:
    """Return an observer that has not started yet, and that reports events without a long delay."""
    allow_deep_walks()
    _shorten_rename_pairing()
    return Observer()


def _shorten_rename_pairing() -> None:
    """Shorten the time for which watchdog on Linux waits for the second event of a rename.

    A file that is moved out of the watched folders sends no second event, and each transaction
    moves files out. By default watchdog then holds back all later events for half a second, and
    cannot be stopped meanwhile. A rename that is not paired in time is reported as a deletion and
    a creation, which says just as well that those paths have changed.
    """
    with suppress(ImportError):  # watchdog has no public setting for this, so the class may move
        from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper

        InotifyMoveEventGrouper.delay = _RENAME_PAIRING_DELAY
