"""Runs git without its hooks, and without the GIT_ variables of whatever started Hermit."""

import os
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

from hermit.model.errors import Refusal
from hermit.model.text import one_line
from hermit.system.atomic_writes import offers_full_sync

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.fsync=all",
    "core.filesRefLockTimeout=2000",  # packing in the background locks refs for a moment
)
_OPTIONS = tuple(part for setting in _SETTINGS for part in ("-c", setting))
_TRANSPORT = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_PROXY", "GIT_HTTP", "GIT_TERMINAL_PROMPT")
_KEPT_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH")


class GitFailed(Refusal):
    """An error for a git command that exited with a failure status."""


class GitKilled(Refusal):
    """An error for a git command that timed out or was killed by a signal.

    It is not a `GitFailed`, because callers treat that as git's answer.
    """


def clean_environment() -> dict[str, str]:
    """Return this process's environment without the variables that redirect git.

    Hermit may be run from a git hook, whose variables point at another index or repository.
    """
    inherited = os.environ.items()
    kept = {k: v for k, v in inherited if not k.startswith("GIT_") or k in _KEPT_VARIABLES}
    return kept | {"LC_ALL": "C", "GIT_LITERAL_PATHSPECS": "1"}


def transport_variables() -> dict[str, str]:
    """Return the variables that tell git how to reach a remote: its own, and the proxies."""
    from hermit.system.network import git_proxy_variables  # most commands reach no remote

    own = {name: value for name, value in os.environ.items() if name.startswith(_TRANSPORT)}
    return own | git_proxy_variables()


def git_command(folder: Path, *arguments: str) -> list[str]:
    """Return the argument list that runs git in `folder`, with Hermit's settings."""
    return ["git", "-C", str(folder), *_OPTIONS, *_sync_options(folder), *arguments]


@lru_cache(maxsize=64)
def _sync_options(folder: Path) -> tuple[str, ...]:
    """Return the options that have git use F_FULLFSYNC on macOS, which by default it does not.

    Git dies if the file system refuses that call, so it is tried first. A linked worktree keeps
    git's default, since its repository may be on another file system.
    """
    return ("-c", "core.fsyncMethod=fsync") if offers_full_sync(folder / ".git") else ()


def run_git(
    folder: Path,
    *arguments: str,
    data: bytes = b"",
    env: Mapping[str, str] | None = None,
    holding: tuple[int, ...] = (),
    source: IO[bytes] | None = None,
    sink: IO[bytes] | None = None,
    also_ok: int = 0,
    timeout: float | None = None,
) -> bytes:
    """Run git in `folder` with `data` as its input, and return its output.

    Git inherits the lock descriptors in `holding`, so that the locks outlast a kill of this
    process. `source` and `sink` are files, for input and output that may be too large for memory.
    `also_ok` is an exit status that is no failure. Raises `GitFailed` or `GitKilled`.
    """
    try:
        process = subprocess.Popen(
            git_command(folder, *arguments),
            stdin=source or subprocess.PIPE,
            stdout=sink or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=clean_environment() | dict(env or {}),
            pass_fds=holding,
            process_group=0,  # Ctrl-C must not stop it half-way
        )
    except FileNotFoundError:
        raise Refusal("git is not on the PATH; install it") from None
    with process:
        try:
            printed, errors = process.communicate(None if source else data, timeout)
        except subprocess.TimeoutExpired:
            _kill_group(process)
            raise GitKilled(f"git {arguments[0]} did not end within {timeout:g} s") from None
        except BaseException:
            process.kill()
            raise
    if process.returncode < 0:
        _kill_group(process)  # its filters
        raise GitKilled(f"git {arguments[0]} was ended by signal {-process.returncode}; try again")
    if process.returncode not in (0, also_ok):
        message = one_line(os.fsdecode(errors), 300) or f"exit {process.returncode}"
        raise GitFailed(f"git {arguments[0]} failed: {message}")
    return printed or b""


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
