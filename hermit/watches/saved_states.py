"""Saves each watch's state in a private file of this clone, so that it needs no commits."""

from hashlib import sha256
from pathlib import Path

from hermit.store.home import Home
from hermit.store.local import private_records
from hermit.watches.state import WatchState


def stored(home: Home, name: str) -> WatchState:
    """Return a watch's saved state, or a fresh state if it has none."""
    return private_records.load(WatchState, _file(home, name)) or WatchState()


def save(home: Home, name: str, watch_state: WatchState) -> None:
    private_records.save(watch_state, _file(home, name))


def any_saved(home: Home) -> bool:
    """Return whether any watch has ever saved its state in this clone."""
    return _folder(home).exists()


def forget_all_but(home: Home, names: set[str]) -> None:
    """Delete the saved state of every watch except those named."""
    kept = {_file(home, name) for name in names}
    for file in set(_folder(home).glob("*.json")) - kept:
        file.unlink()


def _folder(home: Home) -> Path:
    return home.private / "watches"


def _file(home: Home, name: str) -> Path:
    return _folder(home) / f"{sha256(name.encode()).hexdigest()[:16]}.json"
