"""Runs a shell command whose processes end with the watcher, even if the watcher is killed."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from hermit.supervisor.processes import send

WATCH_VARIABLE = "HERMIT_WATCH"
# Standard input is a pipe that only Hermit holds open. When it closes, the whole group is killed.
_WRAPPER_SCRIPT = """\
exec 3<&0 </dev/null
{ read _ <&3; kill -s KILL 0; } >/dev/null 2>&1 &
/bin/sh -c "$1" 3<&-
status=$?
{ kill $!; wait; } 2>/dev/null
exit $status"""


@contextmanager
def started_with_watcher(
    command: str, directory: str, env: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a shell command, and kill its processes when the block ends or this process dies."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _WRAPPER_SCRIPT, "sh", command],
        cwd=directory,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            was_cut_short = process.poll() is None
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            if was_cut_short and WATCH_VARIABLE in env:
                kill_marked(env[WATCH_VARIABLE])


def kill_marked(prefix: str) -> None:
    """Kill every process whose variable `HERMIT_WATCH` starts with `prefix`.

    This finds the processes that have left their process group, as `timeout` does.
    """
    import psutil

    marked = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.environ().get(WATCH_VARIABLE, "").startswith(
                prefix
            ):
                marked.append(process)
    send(marked, signal.SIGKILL)
