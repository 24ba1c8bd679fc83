"""A pause: of the whole home by one authority, or of one profile by its provider."""

from datetime import datetime, timedelta

from hermit.model.events import Kind
from hermit.model.forms import Choice, Text, Time, Whole, key
from hermit.model.records import record
from hermit.model.session import Session
from hermit.model.spelling import HOUR, MINUTE


@record
class Pause:
    """While this file exists nothing starts. An empty or unreadable one pauses too."""

    reason: str | None = key(Text(), "Why.", None)
    until: datetime | None = key(Time(), "When it ends by itself.", None)
    event: Kind | None = key(Choice(Kind), "The outcome that stopped the profile.", None)
    strikes: int = key(Whole(), "How many rate limits in a row the profile has met.", 0)

    def holds(self, now: datetime) -> bool:
        return self.until is None or now < self.until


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
    return Pause(reason=session.error, until=until, event=Kind.RATE_LIMITED, strikes=strikes)
