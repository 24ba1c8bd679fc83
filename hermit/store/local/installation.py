"""Records which scheduler keeps a home's watcher running, and when it last checked."""

import json
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from hermit.model.fields.records import record
from hermit.system.atomic_writes import replace_synced

_RECORD = "installation.json"
_CHECKED = "installation.checked"
_OVERDUE = 300.0


@record
class Installation:
    """The cron entry, systemd unit or launchd agent that keeps a home's watcher running."""

    scheduler: str  # cron, systemd or launchd
    root: str  # where the home was at the time
    script: str  # what the scheduler runs; it holds the saved environment
    unit: str | None = None  # the file of a systemd unit or a launchd agent


def recorded(private: Path) -> Installation | None:
    """Return the recorded installation, even one from before the home was moved or copied."""
    try:
        return Installation(**json.loads((private / _RECORD).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def installed(private: Path, root: Path) -> Installation | None:
    """Return the recorded installation, if it is for the home's present folder."""
    installation = recorded(private)
    return installation if installation and installation.root == str(root) else None


def save_installation(private: Path, installation: Installation | None) -> None:
    """Record an installation, or for `None` remove the record. The last check is forgotten."""
    (private / _CHECKED).unlink(missing_ok=True)
    if installation:
        replace_synced(private / _RECORD, json.dumps(asdict(installation)).encode())
    else:
        (private / _RECORD).unlink(missing_ok=True)


def note_check(private: Path) -> None:
    """Record that the scheduler has just run the script."""
    with suppress(OSError):
        (private / _CHECKED).touch()


def last_check(private: Path) -> float | None:
    """Return when the scheduler last ran the script. One that works does so each minute."""
    try:
        return (private / _CHECKED).stat().st_mtime
    except FileNotFoundError:
        return None


def is_overdue(private: Path) -> bool:
    """Return whether the scheduler has run the script before, and has stopped doing so."""
    checked = last_check(private)
    return checked is not None and time.time() - checked > _OVERDUE
