"""Pauses: of the whole home, or of one profile that is rate-limited or halted."""

from datetime import datetime, timedelta

from hermit.model.backoff import backoff
from hermit.model.cards.events import EventType
from hermit.model.fields.field_types import Choice, Integer, Text, Time, key
from hermit.model.fields.past_times import is_ahead
from hermit.model.fields.records import record
from hermit.model.fields.time_format import HOUR, MINUTE
from hermit.model.sessions.session import Session


@record
class Pause:
    """While this file exists nothing starts. An empty or unreadable one pauses too."""

    reason: str | None = key(Text(), "Why.", None)
    until: datetime | None = key(Time(), "When it ends by itself.", None)
    since: datetime | None = key(Time(), "When `until` was worked out.", None)
    event: EventType | None = key(Choice(EventType), "The outcome that stopped the profile.", None)
    strikes: int = key(Integer(), "How many rate limits in a row the profile has met.", 0)

    def holds(self, now: datetime) -> bool:
        """Return whether the pause is in force.

        A rate limit whose end was computed while the clock was ahead is over at once.
        """
        if self.event is EventType.RATE_LIMITED and self.is_misdated(now):
            return False
        return self.until is None or now < self.until

    def is_misdated(self, now: datetime) -> bool:
        """Return whether the pause's end was computed while the clock was ahead."""
        return self.since is not None and is_ahead(self.since, now)


def profile_pause_after(session: Session, earlier: Pause | None, now: datetime) -> Pause | None:
    """Return the pause that a profile is under once this session of it has ended, if any.

    `earlier` is the profile's last pause. Rate limits in a row back off exponentially, unless the
    provider said when to retry.
    """
    if session.outcome is EventType.PROFILE_HALTED:
        return Pause(reason=session.error, event=EventType.PROFILE_HALTED)
    if earlier and earlier.holds(now):
        # Workers that were already running say nothing new about the provider.
        return earlier
    if session.outcome is not EventType.RATE_LIMITED:
        return None
    strikes = earlier.strikes + 1 if earlier else 1
    until = session.retry_at
    if until is None or until <= now:
        until = now + timedelta(seconds=backoff(strikes, first=MINUTE, longest=HOUR))
    limited = EventType.RATE_LIMITED
    return Pause(reason=session.error, until=until, since=now, event=limited, strikes=strikes)
