"""Runs git and gh with their prompts switched off, since nobody is there to answer."""

import os
import re
import subprocess
from pathlib import Path

from hermit.pack_api import Refusal

_TIMEOUT = 120
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}


def attempt(folder: Path, *words: str, given: str = "") -> subprocess.CompletedProcess[str]:
    """Run a command and return its result, whatever its exit status. `given` is its input."""
    try:
        return subprocess.run(
            words,
            cwd=folder,
            env=os.environ | _UNATTENDED,
            input=given,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"{words[0]} {words[1]} ran past {_TIMEOUT}s; try again") from None
    except FileNotFoundError as error:
        raise Refusal(f"{error.filename} is missing; see `hermit doctor`") from None


def output(folder: Path, *words: str, given: str = "") -> str:
    """Run a command and return its output, or raise `Refusal` if it fails."""
    done = attempt(folder, *words, given=given)
    if done.returncode:
        message = re.sub(
            r"://[^/\s]*@", "://", " ".join(done.stderr.split())
        )  # a login in an address
        raise Refusal(f"{words[0]} {words[1]} failed: {message[:600]}; mend that, and try again")
    return done.stdout.strip()
