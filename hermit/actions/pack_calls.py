"""Running a pack's command for a worker. It runs out here, so the worker never has its secrets."""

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

FOR_A_WORKER = 300.0
_LONGEST_OUTPUT = 100_000


def run_task(
    home: Home, command: str, values: Json, session_id: str | None, patience: float
) -> tuple[bool, str]:
    """Whether it succeeded, and what it printed."""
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
        said = printable(output.read(4 * _LONGEST_OUTPUT).decode(errors="replace"))
    # Read now, since the command may have renewed a token.
    said = secrets_of_home(home).clean(said)
    return child.returncode == 0, head(said, _LONGEST_OUTPUT)
