"""What the statuses of a Backlog.md project mean. Its config only names them, in order."""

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
    def __init__(self, configured: tuple[str, ...]) -> None:
        self._names = names = [_plain(each) for each in configured]
        # Backlog.md takes the last for done, but people add others behind it.
        ends = [each for each in _DONE if each in names]
        ends += [each for each in reversed(names) if each not in (*_CANCELLED, *_HELD)]
        self._done = ends[0] if ends else "done"
        self._after_done = names[names.index(self._done) + 1 :] if ends else []

    def place(self, folder: str, status: str) -> tuple[Status, str | None]:
        """Where a card goes, and the doubt that keeps it in triage/, if there is one."""
        name = _plain(status)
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


def _plain(status: str) -> str:
    """Letter case, spaces, punctuation and emoji do not count, unless they are all there is."""
    return re.sub(r"[\W_]", "", status.lower()) or status
