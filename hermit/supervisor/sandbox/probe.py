"""Trying a sandbox before Hermit relies on it."""

import os
import subprocess
from collections.abc import Sequence

from hermit.model.text import one_line

_PATIENCE = 10.0


def failure_of(command: Sequence[str]) -> str | None:
    """Run a command, and return why it failed, in one line without a semicolon, if it did."""
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE, cwd="/"
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    else:
        if result.returncode == 0:
            return None
        said = os.fsdecode(result.stderr).strip() or f"exit {result.returncode}"
    return one_line(said, 200).replace(";", ",")
