"""A supervisor's link to a node. It goes through the relay, which alone imports Ray."""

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

_TO_LEAVE = 8.0
_LOOK = 0.1


def relay_command(cluster: RayCluster, *flags: str) -> list[str]:
    relay = python_command("hermit.cluster.ray_relay")
    return [*relay, json.dumps(to_json(cluster)), *flags]


class NodeLost(Exception):
    """The node is out of reach."""


class Link:
    """`renew` says whether the node's lease may be renewed. `log` takes what Ray prints."""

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
        self.wire = Wire(self._relay.stdout, self._relay.stdin, self._at_once)
        self._waiting: deque[Message] = deque()
        self._clock = AwakeClock()
        self._heard_at: float | None = None  # None until there is a node
        self._was_heard = False
        self.wire.open()

    def _at_once(self, came: Message) -> bool:
        self._was_heard |= came.kind not in ("awaits", "refused")
        if came.kind == "ping" and self._renew():
            self.wire.send_now(message("lease", asked_at=came.fields.get("at")))
        return came.kind == "ping"

    def next(self) -> Message | None:
        """One that has come. Raises `NodeLost` once no more can."""
        if not self._waiting:
            self._waiting += self.wire.arrived()
        if not self._waiting:
            self._check_silence()
            return None
        if self._waiting[0] is CLOSED:
            raise NodeLost(self._last_words())
        return self._waiting.popleft()

    @property
    def has_more(self) -> bool:
        return bool(self._waiting)

    def send(self, sent: Message) -> None:
        while not self.wire.offer(sent, _LOOK):
            # The node may be just as stuck, until this end reads.
            self._waiting += self.wire.arrived()
            if self.wire.is_closed:
                raise NodeLost(self._last_words())
            self._check_silence()

    def _check_silence(self) -> None:
        """Time in which this machine slept, or was busy with git, is not the node's silence."""
        now = self._clock.now()
        if self._was_heard:
            self._was_heard, self._heard_at = False, now
        elif self._heard_at is not None and now > self._heard_at + self._lease:
            raise NodeLost("it has stopped answering")

    def _last_words(self) -> str:
        said = last_line(self._log.read_text(encoding="utf-8", errors="replace"))
        return one_line(said, 200) or "the link to it has ended"

    def close(self) -> None:
        """The relay then gives the node's resources back."""
        self.wire.hang_up()
        try:
            self._relay.wait(_TO_LEAVE)
        except subprocess.TimeoutExpired:
            self._relay.kill()
            self._relay.wait()
