"""The fork server, which starts Hermit's programs as forks of a process that has imported Hermit.

Imports are most of what a short-lived watcher or supervisor costs. A fork is still a process of its
own, and the server runs no test, so nothing that a test patches can reach it.

The server needs Linux, but this module can be imported anywhere. `--no-fork` turns it off. See "The
fork server" in docs/development/contributing.md.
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
import zlib
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

from hermit.system.programs import python_command

_COMMAND_LINE = "hermit.__main__"
# What a fork starts by forking again. The others are there to load Hermit anew, or to outlast it.
_FORKED_AGAIN = (
    "hermit.supervisor.main",
    "hermit.actions.alerting",
    "hermit.actions.worker_calls",
    "hermit.channels.exchange",
    "hermit.forges.fetching",
    "hermit.forges.polling",
    "hermit.sync.background",
    "hermit.tasks.pack_tasks",
    "hermit.web.published.sending",
)
_PRELOADED = (
    *("actions", "agents", "budget", "dispatch", "forges", "heartbeat", "knowledge", "model"),
    *("packs", "projects", "proposals", "reflection", "reports", "routines", "setup"),
    *("shipped_files", "store", "supervisor", "system", "views", "watcher", "watches", "workers"),
)
_SLOW_MODULES = (
    *("croniter", "dateutil.parser", "dotenv", "git", "jsonschema", "tomllib", "zoneinfo"),
    *("tree_sitter_bash", "hermit.supervisor.guard.judging", "hermit.tasks.watcher"),
    *("hermit.pack_api", "telegram", "httpcore"),
)
_PROCESS_NAME = Path("/proc/self/comm")
_WIDTH = 12  # of a number on a socket
_NEW_NETWORK = 0x40000000  # CLONE_NEWNET


class ForkServer:
    """The tests' end. What it starts has this process's environment."""

    def __init__(self):
        self._orders, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, "-P", __file__]
            self._server = subprocess.Popen(command, env={"LANG": "C.UTF-8"}, stdin=theirs)

    @staticmethod
    def works_here():
        """Whether this system has what the server needs: Linux's sockets, and a writable /proc."""
        return sys.platform == "linux" and os.access(_PROCESS_NAME, os.W_OK)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._orders.close()
        self._server.wait()

    def start(self, arguments, cwd, enclosure=None):
        """A `hermit` command. `enclosure` is as `enclose` takes it."""
        meeting, ports = enclosure or (None, None)
        output = tempfile.TemporaryFile("a+", encoding="utf-8")  # noqa: SIM115
        with open(os.devnull) as nothing:
            descriptors = [nothing.fileno(), output.fileno(), output.fileno()]
            descriptors += [meeting] if enclosure else []
            command = [*python_command(_COMMAND_LINE), *arguments]
            return Forked(self._order(command, descriptors, ports, cwd=str(cwd)), output=output)

    def start_supervisor(self, command, *, stdin, stdout, stderr, pass_fds, **options):
        """In place of `Popen`, for a watcher that steps in the test's own process."""
        assert (stdin, stdout) == (subprocess.PIPE, subprocess.DEVNULL)
        theirs, ours = os.pipe()
        with open(theirs), open(os.devnull, "w") as nothing:
            descriptors = [theirs, nothing.fileno(), stderr.fileno(), *pass_fds]
            connection = self._order(command, descriptors, None, **options)
        return Forked(connection, stdin=open(ours, "wb"))

    def _order(self, command, descriptors, ports, **options):
        os.umask(umask := os.umask(0o022))
        order = {"command": command, "ports": ports, "env": dict(os.environ), "umask": umask}
        ours, theirs = socket.socketpair()
        with theirs:
            message = json.dumps(order | options).encode()
            socket.send_fds(self._orders, [message], [theirs.fileno(), *descriptors])
        return ours


class Forked:
    """As much of `Popen` as the tests use. All a command's output goes to one file."""

    def __init__(self, connection, *, stdin=None, output=None):
        self._connection, self.stdin, self._output = connection, stdin, output
        self.pid, self.returncode = self._number(), None

    def _number(self):
        return int(self._connection.recv(_WIDTH, socket.MSG_WAITALL))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for file in filter(None, (self.stdin, self._output)):
            file.close()
        self.wait()

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._connection], [], [], timeout)[0]:
            with self._connection:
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
        paths = import_module(f"hermit.{package}").__path__
        for module in pkgutil.walk_packages(paths, f"hermit.{package}."):
            import_module(module.name)
    for name in (*_SLOW_MODULES, *_FORKED_AGAIN, _COMMAND_LINE):
        import_module(name)
    import_module("hermit.agents.price_list").list_prices("anthropic")
    subprocess.Popen = _Popen
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    orders = socket.socket(fileno=os.dup(0))
    while _have_next_taken(orders):
        pass


def _have_next_taken(orders):
    """A fork takes the order. Here, a supervisor's lock might be held after its death."""
    is_taken, tell = os.pipe()
    if os.fork() == 0:
        message, descriptors, _, _ = socket.recv_fds(orders, 1 << 20, 5)
        if not message:
            os._exit(0)
        os.write(tell, b".")
        orders.close()
        _exit_after(_be_parent, *descriptors, **json.loads(message))
    os.close(tell)
    with open(is_taken, "rb", buffering=0) as answer:
        return answer.read(1)


def _be_parent(connection, stdin, stdout, stderr, *held, command, ports, **options):
    """It tells the test the program's pid, and then its status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if ports:
        assert ctypes.CDLL(None).unshare(_NEW_NETWORK) == 0
        runpy.run_path(str(Path(__file__).with_name("enclose.py")))["enclose"](*held, ports)
        held = ()
    streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
    program = _Popen(command, also=[_COMMAND_LINE], pass_fds=held, **streams, **options)
    for descriptor in (*streams.values(), *held):
        os.close(descriptor)
    with suppress(ConnectionError):  # the test has killed whoever asked
        os.write(connection, b"%*d" % (_WIDTH, program.pid))
        os.write(connection, b"%*d" % (_WIDTH, program.wait()))


class _Popen(subprocess.Popen):
    """It sets up the child as asked. One of Hermit's own then stays here, and never calls exec."""

    def __init__(self, args, *more, also=(), **options):
        for module in (*_FORKED_AGAIN, *also):
            start = python_command(module)
            if list(args[: len(start)]) == start:
                as_asked = (args[-1], options.get("env"), options.get("pass_fds", ()))
                be_program = partial(_be_program, module, args[len(start) :], *as_asked)
                options["preexec_fn"] = partial(_exit_after, be_program)
        super().__init__(args, *more, **options)


def _be_program(module, arguments, last_word, env, kept):
    """What exec would do. The parent's objects must not close descriptors that are reused."""
    gc.freeze()
    gc.enable()
    _PROCESS_NAME.write_text(_name_for(last_word))
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    for descriptor in {int(name) for name in os.listdir("/dev/fd")} - {0, 1, 2, *kept}:
        with suppress(OSError):  # the listing's own is closed already
            os.close(descriptor)
    if env is not None:
        os.environ.clear()
        os.environ.update(env)
        time.tzset()
    sys.argv = ["-c", *arguments]
    # Were they freed, they would write out what the parent has yet to.
    _inherited = sys.stdout, sys.stderr
    sys.stdin, sys.stdout = _stream(0, "r"), _stream(1, "w")
    sys.stderr = _stream(2, "w", buffering=1, errors="backslashreplace")
    import_module(module).main()


def _stream(descriptor, mode, errors="surrogateescape", **options):
    return open(descriptor, mode, errors=errors, closefd=False, **options)


def _exit_after(work, *arguments, **options):
    """End a fork as Python ends a program, without returning to the code that forked."""
    status = 1
    try:
        work(*arguments, **options)
        status = 0
    except SystemExit as exit:
        if isinstance(exit.code, str):
            print(exit.code, file=sys.stderr)
        else:
            status = exit.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        threading._shutdown()  # it dismisses the idle threads of pools, and waits for the others
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def _name_for(last_word):
    return f"fork-{zlib.crc32(os.fsencode(last_word)):x}"


def is_fork_ending_with(process, last_word):
    """A fork has the server's command line, so its name stands for the last word of its own."""
    return process.name() == _name_for(last_word)


if __name__ == "__main__":
    _serve()
