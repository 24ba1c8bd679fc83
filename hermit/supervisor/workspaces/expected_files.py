"""Fails a session that did not write the files in `expect`, or did not leave those in `targets`."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from hermit.model.cards.events import EventType
from hermit.model.errors import Refusal
from hermit.model.sessions.session import Ending


class Expectation:
    """The files that a session must write, with their state before the worker starts."""

    def __init__(self, patterns: Sequence[str], directory: str, since: datetime | None) -> None:
        """Record the files' state. A pattern with a file written after `since` is already met.

        Such a file is the work of the sessions that this one resumes.
        """
        self._directory = directory
        self._before: dict[str, set[tuple[str, int, int]]] = {}
        for pattern in patterns:
            stamps = set()
            with suppress(Refusal):  # `failure` will report it
                stamps = self._stamps(pattern)
            if not (since and any(at >= since.timestamp() * 1e9 for _, _, at in stamps)):
                self._before[pattern] = stamps

    def failure(self, targets: Sequence[str]) -> Ending | None:
        """Return a failed ending if a pattern matches no new or changed file, or else None.

        A target only has to be there, since a tool like make leaves alone what needs no change.
        """
        wanted = [("expect", pattern, before) for pattern, before in self._before.items()]
        wanted += [("targets", each, set()) for each in targets if not each.startswith("!")]
        for key, pattern, before in wanted:
            try:
                stamps = self._stamps(pattern)
            except Refusal as refusal:
                return Ending(EventType.VERIFY_FAILED, f"`{key}`: {refusal}")
            if stamps <= before:
                state = "did not change" if before else "is missing or empty"
                return Ending(EventType.VERIFY_FAILED, f"{pattern} {state}, and `{key}` names it")
        return None

    def _stamps(self, pattern: str) -> set[tuple[str, int, int]]:
        """Return the name, size and time of each non-empty file that a name or glob matches."""
        from hermit.system.file_patterns import files_in  # most cards name no file

        stamps = set()
        for name in files_in(self._directory, pattern):
            with suppress(OSError, ValueError):
                status = os.stat(os.path.join(self._directory, name))
                if status.st_size:
                    stamps.add((name, status.st_size, status.st_mtime_ns))
        return stamps
