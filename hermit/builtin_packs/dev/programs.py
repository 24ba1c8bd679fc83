"""Running git and gh, with nobody there to answer a prompt."""

import os
import re
import subprocess
from pathlib import Path

from hermit.pack_api import Refusal

_PATIENCE = 120
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}


def attempt(folder: Path, *words: str, given: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            words,
            cwd=folder,
            env=os.environ | _UNATTENDED,
            input=given,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PATIENCE,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"{words[0]} {words[1]} ran past {_PATIENCE}s; try again") from None
    except FileNotFoundError as error:
        raise Refusal(f"{error.filename} is missing; see `hermit doctor`") from None


def output(folder: Path, *words: str, given: str = "") -> str:
    done = attempt(folder, *words, given=given)
    if done.returncode:
        said = re.sub(r"://[^/\s]*@", "://", " ".join(done.stderr.split()))  # a login in an address
        raise Refusal(f"{words[0]} {words[1]} failed: {said[:600]}; mend that, and try again")
    return done.stdout.strip()
