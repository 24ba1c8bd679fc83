"""A pause: of the whole home by one authority, or of one profile by its provider."""

from datetime import datetime, timedelta

from hermit.model.events import Kind
from hermit.model.forms import Choice, Text, Time, Whole, key
from hermit.model.moments import is_ahead
from hermit.model.records import record
from hermit.model.session import Session
from hermit.model.spelling import HOUR, MINUTE


@record
class Pause:
    """While this file exists nothing starts. An empty or unreadable one pauses too."""

    reason: str | None = key(Text(), "Why.", None)
    until: datetime | None = key(Time(), "When it ends by itself.", None)
    since: datetime | None = key(Time(), "When `until` was worked out.", None)
    event: Kind | None = key(Choice(Kind), "The outcome that stopped the profile.", None)
    strikes: int = key(Whole(), "How many rate limits in a row the profile has met.", 0)

    def holds(self, now: datetime) -> bool:
        """Whether it is in force. A rate limit that a wrong clock dated is tried again at once."""
        if self.event is Kind.RATE_LIMITED and self.is_misdated(now):
            return False
        return self.until is None or now < self.until

    def is_misdated(self, now: datetime) -> bool:
        """Whether its end was worked out while the clock was ahead."""
        return self.since is not None and is_ahead(self.since, now)


def profile_pause_after(session: Session, earlier: Pause | None, now: datetime) -> Pause | None:
    """The pause that a profile is under once this session of it has ended."""
    if session.outcome is Kind.PROFILE_HALTED:
        return Pause(reason=session.error, event=Kind.PROFILE_HALTED)
    if earlier and earlier.holds(now):
        # Workers that were already running say nothing new about the provider.
        return earlier
    if session.outcome is not Kind.RATE_LIMITED:
        return None
    strikes = earlier.strikes + 1 if earlier else 1
    until = session.retry_at
    if until is None or until <= now:
        until = now + timedelta(seconds=min(MINUTE * 2 ** min(strikes - 1, 10), HOUR))
    limited = Kind.RATE_LIMITED
    return Pause(reason=session.error, until=until, since=now, event=limited, strikes=strikes)
