"""Calling git: with no hooks, and without the variables of whatever started Hermit."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from hermit.model.errors import Refusal
from hermit.model.text import one_line

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.fsync=all",
    "core.filesRefLockTimeout=2000",  # packing in the background locks refs for a moment
)
_OPTIONS = tuple(part for setting in _SETTINGS for part in ("-c", setting))
_KEPT_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH")


class GitFailed(Refusal):
    pass


class GitKilled(Refusal):
    """Not a `GitFailed`, which callers take for git's answer."""


def clean_environment() -> dict[str, str]:
    """Hermit may be run from a git hook, whose variables point at another index or repository."""
    inherited = os.environ.items()
    kept = {k: v for k, v in inherited if not k.startswith("GIT_") or k in _KEPT_VARIABLES}
    return kept | {"LC_ALL": "C", "GIT_LITERAL_PATHSPECS": "1"}


def git_command(folder: Path, *arguments: str) -> list[str]:
    return ["git", "-C", str(folder), *_OPTIONS, *arguments]


def run_git(
    folder: Path,
    *arguments: str,
    data: bytes = b"",
    env: Mapping[str, str] | None = None,
    holding: tuple[int, ...] = (),
    source: IO[bytes] | None = None,
    sink: IO[bytes] | None = None,
) -> bytes:
    """Run git. It inherits the locks in `holding`, so that they outlast a kill of this process.

    `source` and `sink` are files, for input and output that may be too large for memory.
    """
    try:
        result = subprocess.run(
            git_command(folder, *arguments),
            input=None if source else data,
            stdin=source,
            stdout=sink or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=clean_environment() | dict(env or {}),
            pass_fds=holding,
            process_group=0,  # Ctrl-C must not stop it half-way
        )
    except FileNotFoundError:
        raise Refusal("git is not on the PATH; install it") from None
    if result.returncode < 0:
        raise GitKilled(f"git {arguments[0]} was ended by signal {-result.returncode}; try again")
    if result.returncode:
        said = one_line(os.fsdecode(result.stderr), 300) or f"exit {result.returncode}"
        raise GitFailed(f"git {arguments[0]} failed: {said}")
    return result.stdout or b""
