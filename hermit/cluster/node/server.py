"""Carries out one supervisor's orders on a node. It decides nothing."""

import os
import socket
import threading
import time
from collections import deque

from hermit.cluster.node.lease import NodeLease, now
from hermit.cluster.node.session import NodeSession
from hermit.cluster.wire import Message, Wire, code_version, message
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json
from hermit.supervisor.event_loop import TICK, Loop
from hermit.supervisor.launcher import Process
from hermit.supervisor.sandbox.sandbox import SandboxFailed

_PINGS_A_LEASE = 6


class Server:
    def __init__(self, lease: NodeLease) -> None:
        self._lease, self._length = lease, 0.0
        self._enforcer = os.getppid()
        self._node = socket.gethostname()
        self._loop = Loop()
        self._wire = Wire(open(0, "rb"), open(os.dup(0), "wb"), self._at_once)  # noqa: SIM115
        self._orders: deque[Message] = deque()
        self._session: NodeSession | None = None
        self._program: Process | None = None  # until its end has been told
        self._was_cut_off = False
        self._trouble: str | None = None  # with the files that came

    def serve(self) -> None:
        self._wire.open()
        self._loop.watch(self._wire.wakeup, lambda: self._orders.extend(self._wire.arrived()))
        self._send(message("hello", node=self._node, code_version=code_version(), now=time.time()))
        try:
            while self._is_wanted:
                self._loop.tick(0 if self._orders else TICK)
                while self._orders and self._is_wanted:
                    self._obey(self._orders.popleft())
                self._report()
        finally:
            if self._session:
                self._session.launcher.clear()
                self._session.close()

    @property
    def _is_wanted(self) -> bool:
        """Without the enforcer, nothing would be sure to hold it to the lease."""
        return not self._wire.is_closed and os.getppid() == self._enforcer

    def _at_once(self, came: Message) -> bool:
        if came.kind == "lease":
            self._lease.extend(came.fields["asked_at"] + self._length)
        return came.kind == "lease"

    def _ping(self) -> None:
        while True:
            self._wire.send_now(message("ping", at=now()))
            time.sleep(self._length / _PINGS_A_LEASE)

    def _send(self, sent: Message) -> None:
        while self._is_wanted and not self._wire.offer(sent, TICK):
            pass

    def _refuse(self, cause: object, *, halts: bool) -> None:
        self._send(message("refused", cause=f"on the node {self._node}, {cause}", halts=halts))

    def _obey(self, order: Message) -> None:
        session = self._session
        if session is None:
            self._open(order.fields)
        elif order.kind == "start":
            self._start(session, order.fields)
        elif order.kind == "reply":
            session.answer(order)
        elif order.kind == "interrupt":
            session.launcher.interrupt()
        elif order.kind == "clear":
            self._clear(session)
        elif order.kind == "leave":
            session.folders.remove_work()
            self._send(message("left"))
        else:
            try:
                session.take(order)
            except (Refusal, OSError) as error:
                self._trouble = self._trouble or str(error)

    def _open(self, opening: Json) -> None:
        # First, or a node that is slow to prepare would seem lost.
        self._length = opening["lease"]
        threading.Thread(target=self._ping, daemon=True).start()
        try:
            self._session = session = NodeSession(opening, self._loop, self._send)
        except (Refusal, OSError) as error:
            self._refuse(error, halts=isinstance(error, Refusal))
            return
        told = {"place": str(session.folders.work), "remarks": session.launch.session.remarks}
        command, is_confined = session.launch.command, session.launcher.is_confined
        self._send(message("ready", command=command, is_confined=is_confined, **told))

    def _start(self, session: NodeSession, order: Json) -> None:
        if self._trouble:
            self._refuse(f"the workspace could not be made: {self._trouble}", halts=False)
            return
        patience = now() + self._length
        while self._lease.left < self._length / 2:
            if now() > patience:
                self._refuse("the home's answers come too late for its `lease`", halts=False)
                return
            time.sleep(TICK / 10)
        self._lease.begin()
        self._was_cut_off = False
        try:
            self._program = session.start(order)
        except (Refusal, OSError, ValueError) as error:
            of_sandbox = isinstance(error, SandboxFailed)
            self._send(message("started", error=str(error), of_sandbox=of_sandbox))
        else:
            self._send(message("started"))

    def _report(self) -> None:
        if self._session and self._program:
            self._session.send_transcripts()
            if (status := self._program.returncode) is not None:
                # One that ended by itself in time has done its work, however late the home hears.
                self._was_cut_off, self._program = self._lease.has_lapsed, None
                self._send(message("exit", status=status))

    def _clear(self, session: NodeSession) -> None:
        remarks, error = session.launcher.clear(), None
        self._report()
        self._lease.end()
        session.send_transcripts()
        self._send(message("gone", lapsed=self._was_cut_off))
        try:
            remarks += session.send_work()
        except (Refusal, OSError) as failure:
            error = str(failure)
        self._send(message("cleared", remarks=remarks, ended=session.launcher.ended, error=error))
