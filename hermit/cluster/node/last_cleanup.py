"""Ends a session's processes if the server and the enforcer are killed together.

`pkill python` does that. So the cleanup process waits as a shell, whose command line names no
Python.
"""

import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

from hermit.supervisor import processes
from hermit.supervisor.run_folder import Run
from hermit.system.programs import python_command

_POLL = 0.1


def start_cleanup(run: Run) -> subprocess.Popen[bytes]:
    """Start the cleanup process, which kills the session's processes once this one is gone.

    It notices that by the end of its input.
    """
    return subprocess.Popen(
        ["/bin/sh", "-c", 'read -r nothing; eval "exec $SWEEP"'],
        stdin=subprocess.PIPE,
        env=os.environ | {"SWEEP": shlex.join([*python_command(__name__), str(run.folder)])},
        start_new_session=True,
    )


def main() -> None:
    run = Run(folder=Path(sys.argv[1]))
    while left := processes.marked(run):
        processes.send(left, signal.SIGKILL)
        time.sleep(_POLL)
