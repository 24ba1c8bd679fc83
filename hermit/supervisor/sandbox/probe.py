"""Runs a trial command, to test a sandbox before Hermit relies on it."""

import os
import subprocess
from collections.abc import Sequence

from hermit.model.text import one_line

_TIMEOUT = 10.0


def failure_of(command: Sequence[str]) -> str | None:
    """Run a command, and return why it failed, in one line without a semicolon, if it did."""
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT, cwd="/"
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = str(error)
    else:
        if result.returncode == 0:
            return None
        cause = os.fsdecode(result.stderr).strip() or f"exit {result.returncode}"
    return one_line(cause, 200).replace(";", ",")
