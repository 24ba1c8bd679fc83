"""The interface through which a supervisor reads the output of any agent's CLI."""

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
    """Parses an agent CLI's output as it arrives, and holds what is known of the run so far."""

    began: bool  # the CLI has come so far that its SessionStart hook must have run
    signs_of_life: int  # how many events have shown real activity
    conversation: str | None  # the CLI's id for it, by which it is resumed
    model: str | None
    retry_at: datetime | None  # when the rate limit that it has hit resets
    last_error_line: str  # the model's latest message
    fatal: Ending | None  # a reason to end the run without waiting for it
    has_finished: bool  # its model has ended its turn by itself
    context: int | None  # how many tokens its latest request read
    skills: tuple[str, ...]  # that it has called
    windows: tuple[UsageWindow, ...]  # how much of its plan's usage limits is used
    remarks: list[str]  # for the session

    @property
    def usage(self) -> tuple[Usage, ...]:
        """Return the tokens and cost of all the CLI's starts in this session together."""

    def starting(self, left: float) -> list[str]:
        """Prepare for a start of the CLI, and return the last arguments of its command line.

        `left` is how many dollars it may still spend.
        """

    def feed(self, data: bytes) -> None:
        """Parse the next chunk of the CLI's standard output."""

    def feed_errors(self, data: bytes) -> None:
        """Parse the next chunk of the CLI's standard error."""

    def catch_up(self, transcripts: Iterable[str], since: datetime) -> None:
        """Read the CLI's transcript files from `since` on, for what its output leaves out."""

    def failure(self) -> Ending | None:
        """Return the failure that the CLI reported, if any. Call this once it has exited."""


def server_missing(name: str, state: str) -> str:
    """Return the remark for an MCP server that the agent had to work without."""
    needs = "in the sandbox it may need `readable`, `writable` or `hosts`"
    return f"the MCP server {name} did not start ({state}); {needs}"


def say_nothing(text: str) -> None:
    """Drop a line that a session's log would show, for a reader that only counts usage."""


def is_outage(status: object) -> bool:
    """Return whether an HTTP status means a temporary failure, so that a later retry may work."""
    return isinstance(status, int) and (status in (408, 429) or status >= 500)


class JsonLines:
    """Parses chunks of output as JSON lines for `take`. A line that fails goes to `say`."""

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
