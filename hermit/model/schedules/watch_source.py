"""The keys that say what a watch observes, for both its file and a model's draft of one."""

import re
import warnings
from datetime import tzinfo
from enum import StrEnum, auto
from typing import Any

from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import Choice, Duration, Text, key
from hermit.model.fields.records import record

_LONGEST_PATTERN = 1000
# As in `(\w+ ?)+`. On a line that nearly fits, it takes years, and nothing can interrupt it.
_REPEATED_REPEAT = re.compile(r"(?<!\\)[+*](?:\\?.[*?])?\)[+*]")


class WatchOutput(StrEnum):
    """What a watch makes of a change: a notice or a card."""

    NOTICE = auto()
    CARD = auto()


class Pattern(Text):
    """A field type for a regular expression, which refuses one that could backtrack for ever."""

    expects = "a regular expression"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        pattern = typed.strip("\r\n")
        if len(pattern) > _LONGEST_PATTERN:
            raise Unreadable(f"is longer than {_LONGEST_PATTERN:,} characters; shorten it")
        try:
            with warnings.catch_warnings(action="error"):  # `[[:digit:]]` only warns
                re.compile(pattern)
        except (re.error, Warning, OverflowError, RecursionError) as error:
            fix = "put a backslash before a mark that stands for itself"
            raise Unreadable(f"is not a regular expression ({error}); {fix}") from None
        if _REPEATED_REPEAT.search(pattern):
            raise Unreadable("repeats a repetition, which can take for ever; drop one + or *")
        return pattern


@record
class WatchSource:
    """What a watch observes: a streaming command, a polled command, or a path."""

    stream: str | None = key(
        Text(), "A command that runs on. Each line is a change.", None, power=True
    )
    poll: str | None = key(
        Text(), "Or a command whose output is compared with its last.", None, power=True
    )
    path: str | None = key(
        Text(), "Or a file, a folder or a glob. It need not exist yet.", None, power=True
    )
    every: float | None = key(
        Duration(), "How often to `poll`, or to scan a `path` that sends no events.", None
    )
    match: str | None = key(Pattern(), "Only lines with this regular expression count.", None)
    makes: WatchOutput = key(Choice(WatchOutput), "What a change becomes.", WatchOutput.NOTICE)

    @property
    def _given(self) -> list[str]:
        return [name for name in ("stream", "poll", "path") if getattr(self, name)]

    @property
    def kind(self) -> str:
        """Return which of `stream`, `poll` and `path` is set."""
        return self._given[0]

    @property
    def subject(self) -> str:
        """Return the command or the path that is watched."""
        return (self.stream or self.poll or self.path or "").strip()

    def fault(self) -> tuple[str, str] | None:
        """Return the first invalid key and what is wrong with it, or None if all are valid."""
        given = self._given
        if not given:
            return "", "say what to watch: add `stream: COMMAND`, `poll: COMMAND` or `path: GLOB`"
        if len(given) > 1:
            return given[1], f"it has both `{given[0]}` and `{given[1]}`; keep one"
        if self.poll and self.every is None:
            return "poll", "say how often to poll: add `every: 5m`"
        if self.stream and self.every is not None:
            return "every", "a `stream` runs all the time; remove `every`, or make it a `poll`"
        if self.every is not None and self.every < 1:
            return "every", "`every` must be 1s or more"
        if self.path and re.search("[\0\n]", self.subject):
            return "path", "`path` must be one path or glob; make a watch for each"
        return None

    def wants(self, line: str) -> bool:
        """Return whether a line counts as a change: it is not blank, and fits `match` if set."""
        return bool(line.strip()) and (not self.match or re.search(self.match, line) is not None)
