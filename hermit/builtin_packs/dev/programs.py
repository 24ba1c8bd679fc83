"""Runs git with its prompts switched off, since nobody is there to answer."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from hermit.pack_api import Refusal, git_proxy_variables

_TIMEOUT = 120


def attempt(
    folder: Path, *words: str, settings: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a command and return its result, whatever its exit status.

    `settings` are added to git's config, by variables, since they may hold a token.
    """
    env = os.environ | git_proxy_variables() | {"GIT_TERMINAL_PROMPT": "0"}
    for name, value in (settings or {}).items():
        number = int(env.get("GIT_CONFIG_COUNT") or 0)
        env |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        env["GIT_CONFIG_COUNT"] = str(number + 1)
    try:
        return subprocess.run(
            words,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"{words[0]} {words[1]} ran past {_TIMEOUT}s; try again") from None
    except FileNotFoundError as error:
        raise Refusal(f"{error.filename} is missing; see `hermit doctor`") from None


def output(folder: Path, *words: str, settings: Mapping[str, str] | None = None) -> str:
    """Run a command and return its output, or raise `Refusal` if it fails."""
    done = attempt(folder, *words, settings=settings)
    if done.returncode:
        message = re.sub(
            r"://[^/\s]*@", "://", " ".join(done.stderr.split())
        )  # a login in an address
        raise Refusal(f"{words[0]} {words[1]} failed: {message[:600]}; mend that, and try again")
    return done.stdout.strip()
