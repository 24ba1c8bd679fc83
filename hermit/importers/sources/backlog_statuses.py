"""Maps the statuses of a Backlog.md project to Hermit's statuses.

A project's config only lists its statuses in order, so their meaning is inferred.
"""

import re

from hermit.model.cards.events import Status

_DONE = ("done", "completed", "complete", "finished", "closed", "shipped")
_CANCELLED = {
    *("cancelled", "canceled", "abandoned", "dropped", "rejected", "declined", "discarded"),
    *("wontdo", "willnotdo", "wontfix", "willnotfix", "notplanned"),
    *("duplicate", "obsolete", "invalid", "archived"),
}
_HELD = {"blocked": Status.BLOCKED, "onhold": Status.BLOCKED, "draft": Status.TRIAGE}
_HELD |= dict.fromkeys(("review", "inreview"), Status.REVIEW)


class Statuses:
    """The statuses that one Backlog.md project has configured, and which of them means done."""

    def __init__(self, configured: tuple[str, ...]) -> None:
        self._names = names = [_normalised(each) for each in configured]
        # Backlog.md treats the last status as done, but people add others after it.
        ends = [each for each in _DONE if each in names]
        ends += [each for each in reversed(names) if each not in (*_CANCELLED, *_HELD)]
        self._done = ends[0] if ends else "done"
        self._after_done = names[names.index(self._done) + 1 :] if ends else []

    def place(self, folder: str, status: str) -> tuple[Status, str | None]:
        """Return a card's status in Hermit and, if doubt keeps it in triage/, the reason."""
        name = _normalised(status)
        if name in _CANCELLED:
            return Status.ARCHIVED, None
        if folder == "completed" or name in ("done", self._done):
            return Status.DONE, None
        if folder != "tasks":
            return Status.TRIAGE, None
        if name in self._after_done:
            return Status.TRIAGE, f"comes after {self._done} in the config"
        if name in _HELD or name in self._names:
            return _HELD.get(name, Status.TODO), None
        return Status.TRIAGE, "is not in the config"


def _normalised(status: str) -> str:
    """Return a status in lower case, without spaces, punctuation or emoji, for comparison.

    A status that consists only of those is returned unchanged.
    """
    return re.sub(r"[\W_]", "", status.lower()) or status
