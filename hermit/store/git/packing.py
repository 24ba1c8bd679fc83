"""Packs a repository that Hermit made. A repository that it shares is left to its owner."""

import subprocess
from contextlib import suppress
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.store.git.history import History
from hermit.store.git.reflog import BY_HERMIT
from hermit.store.home import Home
from hermit.store.transaction.transaction import home_lock
from hermit.system.atomic_writes import replace_synced
from hermit.system.background_process import BackgroundProcess
from hermit.system.git_calls import clean_environment

# Every commit writes a folder's whole listing again, so git's own 6,700 would be a lot of disk.
_LOOSE_OBJECTS = 1500
_LONG_REFLOG, _LINES_KEPT = 2_000_000, 5000
_SETTINGS = (
    f"gc.auto={_LOOSE_OBJECTS}",
    "gc.autoDetach=false",
    "pack.depth=250",  # at the end of each chain of differences, a listing is stored whole
    # These steps lock the branch, and a power cut would leave that lock in Hermit's way.
    "gc.packRefs=false",
    "gc.reflogExpire=never",
    "gc.reflogExpireUnreachable=never",
    "core.hooksPath=/dev/null",
)
_OPTIONS = [part for each in _SETTINGS for part in ("-c", each)]


def mark_own_repository(home: Home) -> None:
    """Record that Hermit made the home's repository, and so may pack it."""
    (home.private / "own-repository").touch()


def adopt_if_hatched(home: Home) -> None:
    """Mark a clone of a repository that Hermit made as Hermit's own too."""
    hermits = {"hermit@hermit.invalid"}
    if not is_own_repository(home) and History(home.git).first_committers() == hermits:
        mark_own_repository(home)


def is_own_repository(home: Home) -> bool:
    """Return whether Hermit made the home's repository, and so may pack it."""
    return (home.private / "own-repository").exists()


def _shorten_reflogs(home: Home) -> None:
    """Drop all but the latest of Hermit's own lines, which come to 1 KB a card.

    The others stay: they show what was pulled, and keep what a reset left from being pruned.
    A reftable has no such files. Its log is compressed, and stays whole.
    """
    branch = home.git.head().branch
    logs = [home.git.directory / "logs/HEAD"]
    logs += [home.git.common / "logs" / branch] if branch else []
    own = f"\t{BY_HERMIT}\n".encode()
    for log in filter(_is_long, logs):
        with suppress(Refusal), home_lock(home, patience=0.0):
            lines = log.read_bytes().splitlines(keepends=True)
            others = [line for line in lines[:-_LINES_KEPT] if not line.endswith(own)]
            if len(others) + _LINES_KEPT < len(lines):
                replace_synced(log, b"".join([*others, *lines[-_LINES_KEPT:]]))


def _is_long(log: Path) -> bool:
    return log.exists() and log.stat().st_size > _LONG_REFLOG


def pack_now(home: Home) -> None:
    """Pack the whole repository, and wait for that."""
    _shorten_reflogs(home)
    home.git.run(*_OPTIONS, "gc", "--quiet")


def start_packing(home: Home) -> BackgroundProcess:
    """Start `git gc --auto` in the background.

    Git decides whether there is enough to pack. Commits can go on meanwhile.
    """
    _shorten_reflogs(home)
    return BackgroundProcess(
        ["git", "-C", str(home.git.top), *_OPTIONS, "gc", "--auto", "--quiet"],
        stdout=subprocess.DEVNULL,
        stderr=None,  # it may outlive the watcher, so it cannot write to a pipe
        env=clean_environment(),
        start_new_session=True,
    )
