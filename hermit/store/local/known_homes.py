"""Lists the user's homes on this machine, in one file each so that writers never conflict."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from hermit.system.atomic_writes import replace_synced


def state_folder() -> Path:
    """Return the folder in which Hermit keeps what belongs to this user on this machine."""
    from platformdirs import user_state_path

    return user_state_path("hermit")


def _folder() -> Path:
    return state_folder() / "homes"


def _entry(root: Path) -> Path:
    return _folder() / f"{sha256(os.fsencode(root)).hexdigest()[:16]}.path"


def remember(root: Path) -> None:
    """Add a home to the list.

    A home works without being listed, so a full or read-only disk is no reason to fail.
    """
    entry = _entry(root)
    with suppress(OSError):
        if not entry.exists():
            entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_synced(entry, os.fsencode(root))


def forget(root: Path) -> None:
    """Remove a home from the list."""
    _entry(root).unlink(missing_ok=True)


def known_roots() -> list[Path]:
    """Return the folders of the listed homes, some of which may no longer exist."""
    return sorted(Path(os.fsdecode(each.read_bytes())) for each in _folder().glob("*.path"))
