"""Keeping a repository packed. Only one that Hermit made: a shared one is its owner's to keep."""

import subprocess

from hermit.project.git_calls import clean_environment
from hermit.store.home import Home

# Every commit writes a folder's whole listing again, so git's own 6,700 would be a lot of disk.
_LOOSE_OBJECTS = 1500
_SETTINGS = (
    f"gc.auto={_LOOSE_OBJECTS}",
    "gc.autoDetach=false",
    # These steps lock the branch, and a power cut would leave that lock in Hermit's way.
    "gc.packRefs=false",
    "gc.reflogExpire=never",
    "gc.reflogExpireUnreachable=never",
    "core.hooksPath=/dev/null",
)


def mark_own_repository(home: Home) -> None:
    (home.private / "own-repository").touch()


def adopt_if_hatched(home: Home) -> None:
    """A clone of a repository that Hermit made is Hermit's to pack too."""
    if not is_own_repository(home):
        roots = home.git.run(
            "log", "--no-show-signature", "--max-parents=0", "--format=%ce", "HEAD"
        )
        if set(roots.split()) == {b"hermit@hermit.invalid"}:
            mark_own_repository(home)


def is_own_repository(home: Home) -> bool:
    return (home.private / "own-repository").exists()


def start_packing(home: Home) -> subprocess.Popen[bytes]:
    """Git decides whether there is enough to pack. Commits go on meanwhile."""
    options = [part for each in _SETTINGS for part in ("-c", each)]
    return subprocess.Popen(
        ["git", "-C", home.git.top, *options, "gc", "--auto", "--quiet"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        env=clean_environment(),
        start_new_session=True,
    )
