"""`expect`: a run that says it succeeded, and wrote nothing, does not count."""

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from hermit.model.cards.events import EventType
from hermit.model.sessions.session import Ending


class Expectation:
    def __init__(self, patterns: Sequence[str], directory: str, since: datetime | None) -> None:
        """What was written `since` is the work of the sessions that this one resumes."""
        self._directory = directory
        self._before: dict[str, set[tuple[str, int, int]]] = {}
        for pattern in patterns:
            stamps = self._stamps(pattern)
            if not (since and any(at >= since.timestamp() * 1e9 for _, _, at in stamps)):
                self._before[pattern] = stamps

    def failure(self) -> Ending | None:
        for pattern, before in self._before.items():
            if self._stamps(pattern) <= before:
                state = "did not change" if before else "is missing or empty"
                return Ending(EventType.VERIFY_FAILED, f"{pattern} {state}, and `expect` names it")
        return None

    def _stamps(self, pattern: str) -> set[tuple[str, int, int]]:
        """Of the files that have something in them. A dated name can be given as a glob."""
        named = os.path.expanduser(pattern.strip())
        stamps = set()
        for name in {named, *glob.glob(named, root_dir=self._directory)}:
            with suppress(OSError, ValueError):
                status = os.stat(os.path.join(self._directory, name))
                if status.st_size:
                    stamps.add((name, status.st_size, status.st_mtime_ns))
        return stamps
