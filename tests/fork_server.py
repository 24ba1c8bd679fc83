"""Runs `hermit` commands in forks of a process that has already imported Hermit.

Imports are most of what a short-lived watcher or supervisor costs. A fork is still a process of
its own, and the server runs no test, so nothing that a test patches can reach it.
"""

import gc
import json
import os
import pkgutil
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

from hermit import __main__ as command_line
from hermit.supervisor import main as supervisor
from hermit.supervisor.programs import python_command
from hermit.workers import standby

COMMAND = [sys.executable, "-P", __file__]
_PRELOADED = ("actions", "project", "store", "supervisor", "watcher", "workers")


class ForkServer:
    """The tests' end. It runs one command at a time."""

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._server = subprocess.Popen(COMMAND, env={"LANG": "C.UTF-8"}, **pipes)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._server.communicate()

    def run(self, arguments, cwd, timeout):
        """The status and all the output of a command, run with this process's environment."""
        os.umask(umask := os.umask(0o022))
        with tempfile.NamedTemporaryFile("r", encoding="utf-8") as output:
            order = {"arguments": arguments, "cwd": str(cwd), "output": output.name}
            order |= {"env": dict(os.environ), "umask": umask}
            self._server.stdin.write(json.dumps(order).encode() + b"\n")
            pid = int(self._server.stdout.readline())
            ended = False
            try:
                ended = bool(select.select([self._server.stdout], [], [], timeout)[0])
            finally:
                if not ended:
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                status = int(self._server.stdout.readline())
            assert ended, f"gave up waiting for {arguments}:\n{output.read()}"
            return status, output.read()


def _serve():
    for package in _PRELOADED:
        for module in pkgutil.iter_modules(import_module(f"hermit.{package}").__path__):
            import_module(f"hermit.{package}.{module.name}")
    standby.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": _fork_supervisor})
    gc.freeze()
    for line in sys.stdin:
        pid = os.fork()
        if pid == 0:
            _exit_after(_be_command, **json.loads(line))
        print(pid, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


def _be_command(arguments, cwd, output, env, umask):
    with open(os.devnull) as nothing, open(output, "a") as file:
        for source, target in ((nothing, 0), (file, 1), (file, 2)):
            os.dup2(source.fileno(), target)
    os.chdir(cwd)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv = ["hermit", *arguments]
    command_line.main()


def _fork_supervisor(command, *, pass_fds, **options):
    """Popen sets up the child as Hermit asks. The child then stays here, and never calls exec."""
    assert command[:-1] == python_command(supervisor.__name__), command

    def be_supervisor():
        # What exec would do. The watcher's objects must not close descriptors that are reused.
        gc.freeze()
        gc.enable()
        signal.set_wakeup_fd(-1)
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)
        for descriptor in {int(name) for name in os.listdir("/dev/fd")} - {0, 1, 2, *pass_fds}:
            with suppress(OSError):  # the listing's own is closed already
                os.close(descriptor)
        sys.argv = ["-c", command[-1]]
        supervisor.main()

    return subprocess.Popen(
        command, pass_fds=pass_fds, preexec_fn=lambda: _exit_after(be_supervisor), **options
    )


def _exit_after(work, **arguments):
    """End a fork as Python ends a program, without returning to the code that forked."""
    status = 1
    try:
        work(**arguments)
        status = 0
    except SystemExit as exit:
        status = exit.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread():
                thread.join()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def is_forked_supervisor(process, private):
    """A fork has the server's command line, so it is known by the file that takes its errors."""
    return process.cmdline() == COMMAND and any(
        file.fd == 2 and Path(file.path).is_relative_to(private) for file in process.open_files()
    )


if __name__ == "__main__":
    _serve()
