"""Runs a pack's command on behalf of a worker.

The command runs outside the worker's process and sandbox, so the worker never has the pack's
secrets.
"""

import json
import os
import signal
import subprocess
import tempfile
from contextlib import suppress

from hermit.model.fields.field_types import Json
from hermit.model.text import head, printable
from hermit.store.home import Home
from hermit.system.programs import python_command
from hermit.workers.secrets import secrets_of_home

WORKER_TIMEOUT = 300.0
_LONGEST_OUTPUT = 100_000


def run_task(
    home: Home, command: str, values: Json, session_id: str | None, patience: float
) -> tuple[bool, str]:
    """Run a pack's command, and return whether it succeeded and its output with secrets redacted.

    The command is killed after `patience` seconds.
    """
    env = {name: value for name, value in os.environ.items() if not name.startswith("HERMIT_")}
    call = {"command": command, "values": values, "session": session_id}
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            python_command("hermit.tasks.pack_tasks"),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=home.root,
            env=env | {"HERMIT_HOME": str(home.root)},
            start_new_session=True,
        )
        try:
            child.communicate(json.dumps(call).encode(), patience)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            return False, f"{command} ran past {patience:.0f}s, and may have been done in part"
        output.seek(0)
        text = printable(output.read(4 * _LONGEST_OUTPUT).decode(errors="replace"))
    # Read the secrets only now, since the command may have renewed a token.
    text = secrets_of_home(home).clean(text)
    return child.returncode == 0, head(text, _LONGEST_OUTPUT)
