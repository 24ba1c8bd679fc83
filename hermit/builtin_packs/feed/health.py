"""How a source has been answering."""

from dataclasses import dataclass

DAY = 86_400
FAILING_AFTER = 3
_QUIET_AFTER = 60 * DAY


@dataclass(frozen=True)
class Health:
    url: str
    etag: bytes | None = None
    modified: bytes | None = None
    tried_at: float = 0
    read_at: float = 0
    new_at: float = 0  # when it last had something new, or was first read
    rest_until: float = 0
    failures: int = 0  # in a row
    error: str | None = None
    dropped: int = 0  # items that never reached a brief, since too many waited

    def state(self, now: float) -> str:
        if self.failures:
            return "failing" if self.failures >= FAILING_AFTER else "failed"
        if not self.read_at:
            return "new"
        return "quiet" if now - self.new_at > _QUIET_AFTER else "ok"
