"""Runs `hermit` commands in forks of a process that has already imported Hermit.

Imports are most of what a short-lived watcher or supervisor costs. A fork is still a process of
its own, and the server runs no test, so nothing that a test patches can reach it.
"""

import ctypes
import gc
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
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
_PRELOADED = ("actions", "model", "project", "reports", "store", "supervisor", "watcher", "workers")
_WIDTH = 12  # of a number on a socket
_SLOW_MODULES = (
    *("croniter", "dateutil.parser", "dotenv", "git", "jsonschema", "tomllib", "zoneinfo"),
    *("tree_sitter_bash", "hermit.supervisor.guard.judging"),
)
_NEW_NETWORK = 0x40000000  # CLONE_NEWNET


class ForkServer:
    """The tests' end."""

    def __init__(self):
        self._orders, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._server = subprocess.Popen(COMMAND, env={"LANG": "C.UTF-8"}, stdin=theirs)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._orders.close()
        self._server.wait()

    def start(self, arguments, cwd, enclosure=None):
        """A command, with this process's environment. `enclosure` is as `enclose` takes it."""
        os.umask(umask := os.umask(0o022))
        order = {"arguments": arguments, "cwd": str(cwd), "env": dict(os.environ), "umask": umask}
        ours, theirs = socket.socketpair()
        output = tempfile.TemporaryFile("a+", encoding="utf-8")  # noqa: SIM115
        with theirs:
            descriptors = [theirs.fileno(), output.fileno(), *(enclosure or [])[:1]]
            order["ports"] = enclosure and enclosure[1]
            socket.send_fds(self._orders, [json.dumps(order).encode()], descriptors)
        return Forked(ours, output)


class Forked:
    """As much of `Popen` as the tests use. All its output goes to one file."""

    def __init__(self, connection, output):
        self._connection, self._output = connection, output
        self.pid, self.returncode = self._number(), None

    def _number(self):
        return int(self._connection.recv(_WIDTH, socket.MSG_WAITALL))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.wait()
        self._connection.close()
        self._output.close()

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._connection], [], [], timeout)[0]:
            self.returncode = self._number()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired("hermit", timeout, self._printed())
        return self.returncode

    def communicate(self, timeout=None):
        self.wait(timeout)
        return self._printed(), None

    def _printed(self):
        self._output.seek(0)
        return self._output.read()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _serve():
    for package in _PRELOADED:
        for module in pkgutil.iter_modules(import_module(f"hermit.{package}").__path__):
            import_module(f"hermit.{package}.{module.name}")
    for name in _SLOW_MODULES:
        import_module(name)
    import_module("hermit.workers.price_list").anthropic_prices()
    standby.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": _fork_supervisor})
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    orders = socket.socket(fileno=os.dup(0))
    while (received := socket.recv_fds(orders, 1 << 20, 3))[0]:
        order, descriptors = json.loads(received[0]), received[1]
        if os.fork() == 0:
            orders.close()
            _exit_after(_be_parent, order=order, descriptors=descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _be_parent(order, descriptors):
    """It tells the test the command's pid, and then its status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    connection, *rest = descriptors
    if (pid := os.fork()) == 0:
        os.close(connection)
        _exit_after(_be_command, descriptors=rest, **order)
    for descriptor in rest:
        os.close(descriptor)
    os.write(connection, b"%*d" % (_WIDTH, pid))
    os.write(connection, b"%*d" % (_WIDTH, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))


def _be_command(descriptors, arguments, cwd, env, umask, ports):
    output = descriptors[0]
    with open(os.devnull) as nothing:
        for source, target in ((nothing.fileno(), 0), (output, 1), (output, 2)):
            os.dup2(source, target)
    os.close(output)
    if ports:
        assert ctypes.CDLL(None).unshare(_NEW_NETWORK) == 0
        runpy.run_path(str(Path(__file__).with_name("enclose.py")))["enclose"](
            descriptors[1], ports
        )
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
