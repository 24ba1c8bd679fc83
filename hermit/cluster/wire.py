"""Sends messages between a supervisor and its server on a node, over any pair of pipes."""

import json
import os
import struct
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, NamedTuple

import hermit
from hermit.model.fields.field_types import Json

_SIZES = struct.Struct(">II")
_LONGEST = 200_000_000
_IN_FLIGHT = 32  # messages, in each direction
_SHARED_CODE = ("agents", "cluster", "model", "projects", "supervisor", "system", "workers")


class Message(NamedTuple):
    """One message between a supervisor and a node: a kind, JSON fields and a body of bytes."""

    kind: str
    fields: Json
    body: bytes


def message(kind: str, body: bytes = b"", /, **fields: Any) -> Message:
    return Message(kind, fields, body)


CLOSED = message("closed")


def encoded(sent: Message) -> bytes:
    head = json.dumps([sent.kind, sent.fields]).encode()
    return _SIZES.pack(len(head), len(sent.body)) + head + sent.body


def read_message(source: IO[bytes]) -> Message:
    """Read one message. Return `CLOSED` at the end of the input, or if it is malformed."""
    with suppress(OSError, ValueError, TypeError, RecursionError, struct.error):
        head_size, body_size = _SIZES.unpack(source.read(_SIZES.size))
        if head_size + body_size <= _LONGEST:
            kind, fields = json.loads(source.read(head_size))
            if len(body := source.read(body_size)) == body_size:
                return Message(str(kind), dict(fields), body)
    return CLOSED


def code_version() -> str:
    """Return Hermit's version with a hash of the code that the home and a node both run.

    Both ends must have the same. The hash is needed because two checkouts of one version can
    differ.
    """
    digest, package = sha256(), Path(hermit.__file__).parent
    for path in sorted(file for name in _SHARED_CODE for file in (package / name).rglob("*.py")):
        digest.update(path.read_bytes())
    return f"{hermit.__version__} ({digest.hexdigest()[:8]})"


class Wire:
    """A two-way message queue over a pair of pipes.

    Threads do the reading and writing, so the lease is renewed whatever the main loop is doing.
    `intercept` sees each message in the reading thread, and returns True if it has fully handled
    it.
    """

    def __init__(
        self, source: IO[bytes], sink: IO[bytes], intercept: Callable[[Message], bool]
    ) -> None:
        self._source, self._sink, self._intercept = source, sink, intercept
        self._inbox: SimpleQueue[tuple[Message, bool]] = SimpleQueue()
        self._outbox: SimpleQueue[tuple[Message, bool]] = SimpleQueue()
        self._inbox_slots = threading.Semaphore(_IN_FLIGHT)
        self._outbox_slots = threading.Semaphore(_IN_FLIGHT)
        self.wakeup, self._waker = os.pipe()  # readable when a message has come
        os.set_blocking(self._waker, False)
        os.set_blocking(self.wakeup, False)
        self.is_closed = False

    def open(self) -> None:
        for work in (self._read, self._write):
            threading.Thread(target=work, daemon=True).start()

    def offer(self, sent: Message, timeout: float) -> bool:
        """Queue a message, or return False if the queue is still full after `timeout` seconds."""
        if has_slot := self._outbox_slots.acquire(timeout=timeout):
            self._outbox.put((sent, True))
        return has_slot

    def send_now(self, sent: Message) -> None:
        """Queue a small message, even if the queue is full. Any thread may call this."""
        self._outbox.put((sent, False))

    def hang_up(self) -> None:
        self.send_now(CLOSED)

    def post(self, own: Message, *, counted: bool = False) -> None:
        """Hand the loop a message from another thread."""
        self._inbox.put((own, counted))
        with suppress(BlockingIOError):
            os.write(self._waker, b".")

    def arrived(self) -> Iterable[Message]:
        """Return only the messages that are waiting now, so that a flood cannot stall the loop."""
        with suppress(BlockingIOError):
            os.read(self.wakeup, 65_536)
        found = []
        with suppress(Empty):
            for _ in range(self._inbox.qsize()):
                received, counted = self._inbox.get_nowait()
                found.append(received)
                if counted:
                    self._inbox_slots.release()
        return found

    def _read(self) -> None:
        with self._source:
            while (received := read_message(self._source)) is not CLOSED:
                if not self._intercept(received):
                    self._inbox_slots.acquire()
                    self.post(received, counted=True)
        self.is_closed = True
        self.post(CLOSED)

    def _write(self) -> None:
        with suppress(OSError), self._sink:
            while (queued := self._outbox.get())[0] is not CLOSED:
                self._sink.write(encoded(queued[0]))
                self._sink.flush()
                if queued[1]:
                    self._outbox_slots.release()
