"""Connects a supervisor to a node, through a relay process that alone imports Ray."""

import json
import os
import subprocess
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path

from hermit.cluster.wire import CLOSED, Message, Wire, message
from hermit.model.fields.field_types import to_json
from hermit.model.settings.cluster import RayCluster
from hermit.model.text import last_line, one_line
from hermit.system.machine import AwakeClock
from hermit.system.programs import python_command

_EXIT_TIMEOUT = 8.0
_POLL = 0.1


def relay_command(cluster: RayCluster, *flags: str) -> list[str]:
    relay = python_command("hermit.cluster.ray_relay")
    return [*relay, json.dumps(to_json(cluster)), *flags]


class NodeLost(Exception):
    """The node is out of reach."""


class NodeLink:
    """A supervisor's connection to one node, which also answers the node's lease pings.

    `renew` returns whether the node's lease may be renewed. What Ray prints goes to the file `log`.
    """

    def __init__(
        self, cluster: RayCluster, env: Mapping[str, str], log: Path, renew: Callable[[], bool]
    ) -> None:
        self._lease, self._log, self._renew = cluster.lease, log, renew
        with open(log, "wb") as errors:
            self._relay = subprocess.Popen(
                relay_command(cluster),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={**os.environ, **env},
                start_new_session=True,
            )
        assert self._relay.stdin and self._relay.stdout
        self.wire = Wire(self._relay.stdout, self._relay.stdin, self._intercept)
        self._waiting: deque[Message] = deque()
        self._clock = AwakeClock()
        self._last_message_at: float | None = None  # None until there is a node
        self._has_new_message = False
        self.wire.open()

    def _intercept(self, received: Message) -> bool:
        """Note that the node is alive, answer a ping, and return whether the message was one."""
        self._has_new_message |= received.kind not in ("awaits", "refused")
        if received.kind == "ping" and self._renew():
            self.wire.send_now(message("lease", asked_at=received.fields.get("at")))
        return received.kind == "ping"

    def next(self) -> Message | None:
        """Return the next message that has arrived, or None. Raise `NodeLost` if none can."""
        if not self._waiting:
            self._waiting += self.wire.arrived()
        if not self._waiting:
            self._check_silence()
            return None
        if self._waiting[0] is CLOSED:
            raise NodeLost(self._last_error())
        return self._waiting.popleft()

    @property
    def has_more(self) -> bool:
        return bool(self._waiting)

    def send(self, sent: Message) -> None:
        """Send a message, and wait if the queue is full. Raise `NodeLost` if the node is gone."""
        while not self.wire.offer(sent, _POLL):
            # The node may be just as stuck, until this end reads.
            self._waiting += self.wire.arrived()
            if self.wire.is_closed:
                raise NodeLost(self._last_error())
            self._check_silence()

    def _check_silence(self) -> None:
        """Raise `NodeLost` if the node has sent nothing for a whole lease.

        Time in which this machine slept, or was busy with git, does not count.
        """
        now = self._clock.now()
        if self._has_new_message:
            self._has_new_message, self._last_message_at = False, now
        elif self._last_message_at is not None and now > self._last_message_at + self._lease:
            raise NodeLost("it has stopped answering")

    def _last_error(self) -> str:
        line = last_line(self._log.read_text(encoding="utf-8", errors="replace"))
        return one_line(line, 200) or "the link to it has ended"

    def close(self) -> None:
        """Close the connection, and wait for the relay to release the node's resources and exit."""
        self.wire.hang_up()
        try:
            self._relay.wait(_EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            self._relay.kill()
            self._relay.wait()
