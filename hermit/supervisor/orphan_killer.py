"""Kills a shell card's processes as soon as its supervisor dies, even if no watcher is running.

Only the supervisor can learn the card's exit status. A card that went on to its end without one
would count as crashed, and would do its work a second time.
"""

import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hermit.supervisor import processes
from hermit.supervisor.launcher import Process
from hermit.supervisor.run_folder import Run
from hermit.system.programs import python_command

# Standard input is a pipe that only the supervisor holds open. Python would take too long to start
# for every card, so the shell waits and signals the group, and `main` finds those that left it.
_SCRIPT = 'read group && { read _; kill -s "$1" -- "-$group"; }; shift; exec "$@"'


@contextmanager
def killed_if_orphaned(start: Callable[[], Process], *, has_broker: bool) -> Iterator[Process]:
    """Start a worker, and kill the session's processes if this process dies within the block.

    The current folder must be the run's. With `has_broker`, the worker's process group holds only
    Landlock's broker, which kills what it confines on SIGTERM.
    """
    with subprocess.Popen(
        [
            "/bin/sh",
            "-c",
            _SCRIPT,
            "sh",
            "TERM" if has_broker else "KILL",
            *python_command(__name__),
        ],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as killer:
        try:
            worker = start()
            assert isinstance(worker, subprocess.Popen) and killer.stdin
            with suppress(BrokenPipeError):
                killer.stdin.write(b"%d\n" % worker.pid)
            yield worker
        finally:
            killer.kill()


def main() -> None:
    """Kill every process of the session whose run folder is the current one."""
    while left := processes.marked(Run(folder=Path.cwd())):
        processes.send(left, signal.SIGKILL)
        time.sleep(0.05)
