"""Starts a program under Landlock and seccomp.

This runs in the sandbox's first program (`inside.py`), which stays unconfined and acts as the
broker. It uses only the standard library.
"""

import errno
import os
import signal
import socket
import stat
import struct
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NotRequired, TypedDict

from hermit.supervisor.sandbox.landlock import seccomp
from hermit.supervisor.sandbox.landlock.broker import Broker, descendants
from hermit.supervisor.sandbox.landlock.login_copy import LoginCopy

ABI = 4  # of Linux 6.7. Nothing newer is used, so every kernel confines alike
LIST, READ, WRITE = 0b1000, 0b1101, 0x7FFF  # sets of Landlock's rights to files
_OF_FILES = 0x4007  # the rights that a rule on a plain file may have
_CONNECT_TCP = 2
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS, _CAPABILITIES_VERSION = 36, 38, 0x20080522


class LandlockPlan(TypedDict):
    """The description of how to confine one program, which the supervisor makes and sends."""

    directory: str
    rights: dict[str, int]  # by path, for all that lies below it
    sockets: list[str]  # those outside the writable paths that it may connect to
    variables: dict[str, str]
    login: tuple[str, str] | None  # the CLI's real login, and the copy that the program has
    replaced: NotRequired[dict[str, str]]  # by file, the one that the broker shows for it
    kept: NotRequired[str]  # a read-only file in a writable folder, which must stay as it is


class LandlockedProgram:
    """A program that runs under Landlock, with this process as its broker.

    `ports` maps each loopback port that the program may connect to onto the real port. It is None
    for an open network.
    """

    def __init__(
        self,
        plan: LandlockPlan,
        command: Sequence[str],
        env: Mapping[str, str],
        ports: Mapping[int, int] | None,
    ) -> None:
        self._supervisor = os.getppid()
        self._login = LoginCopy(*plan["login"]) if plan["login"] else None
        seccomp.system_call(seccomp.numbers()["prctl"], _SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        ruleset, (ours, theirs) = _ruleset(plan["rights"]), socket.socketpair()
        with ours, theirs:
            try:
                self._process = subprocess.Popen(
                    command,
                    cwd=plan["directory"],
                    env={**env, **plan["variables"]},
                    close_fds=False,
                    start_new_session=True,
                    preexec_fn=lambda: _confine(ruleset, theirs, plan, allows_udp=ports is None),
                )
            except subprocess.SubprocessError:
                raise OSError("the kernel refused the Landlock rules or the filter") from None
            listener = socket.recv_fds(ours, 1, 1)[1][0]
        self.pid = self._process.pid
        writable = [path for path, rights in plan["rights"].items() if rights & ~READ]
        writable = [path for path in writable if not _is_device(path)]
        replaced = plan.get("replaced", {})
        broker = Broker(writable, plan["sockets"], ports, replaced, plan.get("kept"))
        threading.Thread(target=broker.serve, args=(listener,), daemon=True).start()
        if self._login:
            threading.Thread(target=self._login.sync_forever, daemon=True).start()
        signal.signal(signal.SIGTERM, lambda *_: self._kill_if_abandoned())

    def wait(self) -> int:
        """Reap adopted processes until the program ends, and return its status as `Popen` would."""
        while (ended := os.wait())[0] != self.pid:
            pass
        self._process.returncode = os.waitstatus_to_exitcode(ended[1])
        self._kill_if_abandoned()
        if self._login:
            self._login.sync()
        return self._process.returncode

    def _kill_if_abandoned(self) -> None:
        """Kill every confined process if the supervisor has died. No one else can find them all."""
        killed: set[int] = set()
        while os.getppid() != self._supervisor and (left := set(descendants()) - killed):
            for pid in left:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            killed |= left


def _is_device(path: str) -> bool:
    return path.startswith("/dev/") and not os.path.isdir(path)


def _ruleset(rights: Mapping[str, int]) -> int:
    """Create a Landlock ruleset with these rights by path, and return its descriptor."""
    # The program itself connects nowhere: the broker does that for it.
    handled = struct.pack("QQ", WRITE, _CONNECT_TCP)
    ruleset = seccomp.system_call(_CREATE_RULESET, handled, len(handled), 0)
    for path, allowed in rights.items():
        try:
            file = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:  # it is gone, or closed to the user
            continue
        mask = WRITE if stat.S_ISDIR(os.fstat(file).st_mode) else _OF_FILES
        with suppress(OSError):  # a path without a rule stays closed
            seccomp.system_call(_ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed & mask, file), 0)
        os.close(file)
    return ruleset


def _confine(ruleset: int, broker: socket.socket, plan: LandlockPlan, *, allows_udp: bool) -> None:
    """Confine the calling process, and send the broker the seccomp filter's descriptor."""
    numbers = seccomp.numbers()
    seccomp.system_call(numbers["prctl"], _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    # With root's capabilities it could read the environment of processes outside.
    seccomp.system_call(numbers["capset"], struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24))
    seccomp.system_call(_RESTRICT_SELF, ruleset, 0)
    listener = seccomp.install(
        allows_udp=allows_udp,
        replaces_files=bool(plan.get("replaced")),
        keeps_a_file="kept" in plan,
    )
    socket.send_fds(broker, [b"."], [listener])


def main() -> None:
    """Test whether Landlock and the broker work on this machine, and exit with the cause if not."""
    try:
        if (abi := seccomp.system_call(_CREATE_RULESET, 0, 0, 1)) < ABI:
            sys.exit(f"this kernel has version {abi} of it, and Linux 6.7 brought version {ABI}")
        plan = LandlockPlan(directory="/", rights={"/": READ}, sockets=[], variables={}, login=None)
        code = "import _socket as s; exit = s.socket().connect_ex(('127.0.0.1', 0))"
        command = [sys.executable, "-I", "-S", "-c", f"{code}; raise SystemExit(exit)"]
        # The broker refuses that port, but only once it has got hold of the socket.
        if LandlockedProgram(plan, command, {}, {}).wait() != errno.ECONNREFUSED:
            sys.exit("a process may not inspect its own children")
    except OSError as error:
        sys.exit(error.strerror or str(error))
