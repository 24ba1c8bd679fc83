"""The launcher for a cluster. It has `workers/node` run the local launcher on a node."""

import json
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING

from hermit.cluster.files.transfer import Transfer
from hermit.cluster.link import Link, NodeLost
from hermit.cluster.wire import Message, code_version, message
from hermit.model.cards.events import EventType, Stage
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import to_json
from hermit.model.fields.time_format import roughly
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import CANNOT_START, Ending
from hermit.model.text import one_line
from hermit.supervisor import lease
from hermit.supervisor.event_loop import Loop
from hermit.supervisor.guard.denial import Denial
from hermit.supervisor.launcher import Process, Serve, Sink, Stopped
from hermit.supervisor.run_folder import Run
from hermit.supervisor.sandbox.sandbox import SandboxFailed
from hermit.supervisor.tool_handler import ToolHandler

if TYPE_CHECKING:
    from hermit.projects.worktrees.worktree import Worktree

_ANSWERS = ("refused", "hello", "ready", "started", "gone", "cleared", "left")
_FILES = ("work", "git", "transcript")


@dataclass
class _Program:
    out: Sink
    err: Sink
    returncode: int | None = None


class RemoteLauncher:
    """It asks for a node only when there is something to run."""

    keeps_setup = False

    def __init__(
        self,
        launch: Launch,
        run: Run,
        loop: Loop,
        serve: Serve,
        tool_handler: ToolHandler,
        stop_asked: Callable[[], Ending | None],
    ) -> None:
        assert launch.remote
        self._launch, self._cluster, self._run = launch, launch.remote.cluster, run
        self._loop, self._serve, self._tool_handler, self._stop_asked = (
            loop,
            serve,
            tool_handler,
            stop_asked,
        )
        self._lease = lease.Lease(run, self._cluster.lease)
        self._top = Path(launch.workspace)
        self._link: Link | None = None
        self._transfer: Transfer | None = None
        self._command: Sequence[str] = ()
        self._answers: list[Message] = []
        self._program: _Program | None = None  # until it has been cleared
        self._has_started = False
        self._lost: str | None = None
        self._unsaved: str | None = None  # why some of its work is not here
        self._place = ""  # the workspace's copy on the node
        self.is_confined = False  # until its node says so
        self.ended: Sequence[str] = ()
        self.directory = launch.workspace
        self.began_at = datetime.now(UTC)

    def open(self) -> None:
        self._loop.each_tick.append(self._listen)

    def close(self) -> None:
        if self._link:
            if self._place and not (self._lost or self._unsaved):
                with suppress(NodeLost):
                    self._ask(message("leave"))
            self._link.close()
        self._tool_handler.update(awaits=None)

    def enter(self, tree: "Worktree", directory: Path) -> None:
        self._top, self.directory = tree.git.top, str(directory)

    def to_open(self, asked: Sequence[str]) -> tuple[str, ...]:
        return tuple(asked)  # the paths are the node's

    def transcripts(self, named: Iterable[str]) -> Iterable[str]:
        return self._transfer.transcripts if self._transfer else ()

    def worker_command(self) -> Sequence[str]:
        self._connect()
        return self._command

    def _connect(self) -> None:
        if self._link:
            return
        log = Path(self._launch.log).with_name("ray.log")
        self._link = Link(self._cluster, self._launch.env, log, self._lease.renew)
        self._loop.watch(self._link.wire.wakeup, lambda: None)
        self._transfer = Transfer(self._launch, self._top)
        try:
            self._greet(self._accepted(self._answer(may_stop=True)))
            # A node gets only the variables that its profile names.
            orders = to_json(
                replace(self._launch, secrets=(), env={}, budget_state=None, agent=None)
            )
            place = {"directory": self.directory, **self._transfer.description}
            opening = message("open", launch=orders, lease=self._cluster.lease, **place)
            ready = self._accepted(self._ask(opening))
            self._command, self._place = ready.fields["command"], ready.fields["place"]
            self.is_confined = ready.fields["is_confined"] is True
            self._tool_handler.remark(ready.fields["remarks"])
            self._send_all(self._transfer.once())
        except NodeLost as lost:
            raise self._loss(lost) from None
        self._loop.clock.restart()  # the wait for a node counts towards no limit

    def _greet(self, hello: Message) -> None:
        node, theirs = one_line(str(hello.fields["node"]), 100), hello.fields["code_version"]
        if theirs != (ours := code_version()):
            cause = f"the node {node} has Hermit {theirs}, and the home has {ours}"
            raise self._unavailable(f"{cause}; install the same on every node", halts=True)
        self.began_at = datetime.fromtimestamp(hello.fields["now"], UTC)
        self._tool_handler.update(node=node, awaits=None)

    def _accepted(self, answer: Message) -> Message:
        if answer.kind == "refused":
            raise self._unavailable(answer.fields["cause"], halts=answer.fields["halts"])
        return answer

    def _unavailable(self, cause: str, *, halts: bool) -> Stopped:
        """It is not the card's fault. A landing has no profile to rest or halt."""
        if self._launch.session.stage is Stage.LAND:
            return Stopped(Ending(EventType.SPAWN_FAILED, cause))
        return Stopped(Ending(EventType.PROFILE_HALTED if halts else EventType.RATE_LIMITED, cause))

    def start(
        self, command: Sequence[str], stdin: IO[bytes] | None, out: Sink, err: Sink | None
    ) -> Process:
        self.clear()
        self._connect()
        assert self._transfer
        brief = Path(self._launch.brief).read_text(encoding="utf-8", errors="replace")
        given = stdin.read().decode(errors="replace") if stdin else None
        order = message("start", command=list(command), brief=brief, stdin=given, apart=bool(err))
        try:
            self._send_all(self._transfer.outgoing(brief))
            self._lease.hold()
            self._program = program = _Program(out, err or out)
            started = self._accepted(self._ask(order))
        except NodeLost as lost:
            raise self._loss(lost) from None
        except Refusal as refusal:
            raise Stopped(Ending(EventType.SPAWN_FAILED, f"{CANNOT_START}: {refusal}")) from None
        except Stopped:
            self._lease.release()
            self._program = None
            raise
        self._has_started = True
        if error := started.fields.get("error"):
            raise (SandboxFailed if started.fields["of_sandbox"] else OSError)(error)
        return program

    def interrupt(self) -> None:
        if self._link:
            self._link.wire.send_now(message("interrupt"))

    def clear(self) -> list[str]:
        if self._program is None:
            return []
        assert self._transfer
        try:
            gone = self._ask(message("clear"))
            self._lease.release()
            cleared = self._answer()
        except NodeLost as lost:
            raise self._loss(lost) from None
        self._program, self.ended = None, cleared.fields["ended"]
        self._tool_handler.remark([*cleared.fields["remarks"], *self._transfer.take_remarks()])
        self._unsaved = self._unsaved or cleared.fields["error"]
        node = self._tool_handler.session.node
        if self._unsaved:
            cause = f"its work could not be brought back, and is in {self._place} on {node}"
            raise Stopped(Ending(EventType.FAILED, f"{cause}: {self._unsaved}"))
        if gone.fields["lapsed"]:
            silence = f"had no word from the home for {roughly(self._cluster.lease)}"
            raise Stopped(Ending(EventType.CRASHED, f"its node {node} {silence}, and ended it"))
        return []

    def _loss(self, lost: NodeLost) -> Stopped:
        """Returns once the node's lease has run out."""
        self._note_loss(lost)
        node, may_have_run = self._tool_handler.session.node, self._has_started or self._program
        self._tool_handler.update(awaits=lease.awaited(node))
        while left := lease.left_of(self._run):
            time.sleep(min(left, 1.0))
        self._lease.release()
        self._program = None
        if may_have_run:
            kept = f"what it had not sent back may be in {self._place} there"
            return Stopped(
                Ending(EventType.CRASHED, f"its node {node} was lost ({self._lost}); {kept}")
            )
        cause = f"the link to the Ray cluster at {self._cluster.address} broke: {self._lost}"
        return self._unavailable(cause, halts=False)

    def _note_loss(self, lost: NodeLost) -> None:
        assert self._link
        if self._lost is None:
            self._lost = str(lost)
            self._lease.revoke()
            self._link.wire.hang_up()
        if self._program and self._program.returncode is None:
            self._program.returncode = -signal.SIGKILL

    def _send_all(self, messages: Iterable[Message]) -> None:
        assert self._link
        for each in messages:
            if self._lost:
                raise NodeLost(self._lost)
            self._link.send(each)

    def _ask(self, question: Message) -> Message:
        self._send_all([question])
        return self._answer()

    def _answer(self, *, may_stop: bool = False) -> Message:
        while not self._answers:
            if self._lost:
                raise NodeLost(self._lost)
            if may_stop and (stop := self._stop_asked()):
                raise Stopped(stop)
            self._loop.tick()
        return self._answers.pop(0)

    def _listen(self) -> None:
        if self._link is None or self._lost:
            return
        try:
            while came := self._link.next():
                self._take(came)
                if not self._link.has_more:
                    break
        except NodeLost as lost:
            self._note_loss(lost)
        except (KeyError, TypeError, ValueError) as error:
            self._note_loss(NodeLost(f"it sent what cannot be read: {error!r:.100}"))

    def _take(self, came: Message) -> None:
        assert self._transfer
        if came.kind in _ANSWERS:
            self._answers.append(came)
        elif came.kind in _FILES:
            try:
                self._transfer.take(came)
            except (Refusal, OSError) as error:
                self._unsaved = self._unsaved or one_line(str(error), 300)
        elif came.kind == "awaits":
            self._tool_handler.update(awaits=self._tool_handler.clean(came.fields["text"]))
        elif came.kind == "closed":
            self._tool_handler.record_refused(list(map(str, came.fields["access"])))
        elif came.kind == "call":
            self._call(came)
        elif came.kind == "reply":
            with suppress(Refusal):  # the worker then finds no file there
                self._send_all(self._transfer.named_in(_text_of(came.body)))
            self._send_all([came])
        elif came.kind == "exit" and self._program:
            self._program.returncode = int(came.fields["status"])
        elif came.kind in ("out", "err") and self._program:
            (self._program.out if came.kind == "out" else self._program.err)(came.body)

    def _call(self, came: Message) -> None:
        """The desk gets it as it would from a worker here. The node has asked the guard."""
        assert self._link
        wire, number, denied = self._link.wire, came.fields["number"], came.fields["denial"]
        workers_end, desks_end = socket.socketpair()

        def converse() -> None:
            reply = b""
            with suppress(OSError), workers_end, workers_end.makefile("rb") as stream:
                workers_end.sendall(came.body)
                workers_end.shutdown(socket.SHUT_WR)
                reply = stream.read()
            wire.post(message("reply", reply, number=number))

        threading.Thread(target=converse, daemon=True).start()
        self._serve(desks_end, lambda event: Denial(*denied) if denied else None)


def _text_of(reply: bytes) -> str:
    try:
        return str(json.loads(reply)["text"])
    except (ValueError, KeyError):
        return ""
