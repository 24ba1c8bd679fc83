"""What a supervisor learns from an agent's CLI, whichever it is."""

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Protocol

from hermit.model.cards.events import EventType
from hermit.model.fields.field_types import Json
from hermit.model.money.usage import Usage, UsageWindow
from hermit.model.sessions.session import Ending

OVER_BUDGET = Ending(EventType.OVER_BUDGET, "its sessions reached the card's max_cost_usd")
HALTING_STATUSES = (401, 402, 403)
_LONGEST_LINE = 16_000_000


class AgentStream(Protocol):
    began: bool  # it has come so far that its hooks must have checked in
    signs_of_life: int
    conversation: str | None
    model: str | None
    retry_at: datetime | None
    last_words: str
    fatal: Ending | None  # a reason to end the run without waiting for it
    has_finished: bool  # its model has ended its turn by itself
    context: int | None  # how many tokens its latest request read
    skills: tuple[str, ...]  # that it has called
    windows: tuple[UsageWindow, ...]
    remarks: list[str]  # for the session

    @property
    def usage(self) -> tuple[Usage, ...]:
        """Of all its starts together."""

    def starting(self, left: float) -> list[str]:
        """Before each start of the CLI: its last arguments. It may spend `left`."""

    def feed(self, data: bytes) -> None:
        """Take more of its standard output."""

    def feed_errors(self, data: bytes) -> None:
        """Take more of its standard error."""

    def catch_up(self, transcripts: Iterable[str], since: datetime) -> None:
        """Read what only the files that its hooks have named can tell, from `since` on."""

    def failure(self) -> Ending | None:
        """What went wrong, once it has exited."""


def server_missing(name: str, state: str) -> str:
    """Return the remark for an MCP server that the agent had to work without."""
    needs = "in the sandbox it may need `readable`, `writable` or `hosts`"
    return f"the MCP server {name} did not start ({state}); {needs}"


def say_nothing(text: str) -> None:
    """Drop a line that a session's log would show, for a reader that only counts usage."""


def is_outage(status: object) -> bool:
    """Whether an HTTP status says that the provider may do better later."""
    return isinstance(status, int) and (status in (408, 429) or status >= 500)


class JsonLines:
    """Turns chunks of output into events. A line of an unknown shape goes to `say`."""

    def __init__(self, take: Callable[[Json], None], say: Callable[[str], None]) -> None:
        self._take, self._say = take, say
        self._partial = bytearray()

    def feed(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._line(bytes(self._partial) + end)
            self._partial.clear()
        if len(self._partial) < _LONGEST_LINE:
            self._partial += rest

    def _line(self, line: bytes) -> None:
        try:
            self._take(json.loads(line))
        except (ValueError, TypeError, AttributeError, KeyError, OverflowError, RecursionError):
            self._say(line[:2000].decode(errors="replace"))
