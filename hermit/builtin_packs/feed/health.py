"""The record of how reliably a feed's source has answered."""

from dataclasses import dataclass

DAY = 86_400
FAILING_AFTER = 3
_QUIET_AFTER = 60 * DAY


@dataclass(frozen=True)
class SourceHealth:
    """What is known of one source from its downloads so far. Times are Unix timestamps."""

    url: str
    etag: bytes | None = None
    modified: bytes | None = None
    tried_at: float = 0
    read_at: float = 0
    new_at: float = 0  # when it last had something new, or was first read
    rest_until: float = 0  # no request is sent before this, as the server asked
    failures: int = 0  # in a row
    error: str | None = None
    dropped: int = 0  # items that never reached a brief, since too many waited
    moved_to: str | None = None  # the address that is asked instead, after a permanent redirect
    is_gone: bool = False  # it answered 410, and is not asked again

    def state(self, now: float) -> str:
        """Return `new`, `ok`, `quiet`, `gone`, `failed` or, after repeated failures, `failing`."""
        if self.is_gone:
            return "gone"
        if self.failures:
            return "failing" if self.failures >= FAILING_AFTER else "failed"
        if not self.read_at:
            return "new"
        return "quiet" if now - self.new_at > _QUIET_AFTER else "ok"
