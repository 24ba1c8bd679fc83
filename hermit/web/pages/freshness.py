"""Finds, for a card's page, the result that the card was up to date with, or why it had to run."""

from datetime import datetime

from hermit.model.cards.card import Entry
from hermit.model.cards.events import EventType
from hermit.model.fields.records import record
from hermit.model.sessions.session import Session
from hermit.store.scan.home_state import HomeState


@record
class Freshness:
    """The outcome of the last check of whether a card was up to date."""

    checked_at: datetime
    changes: str | None = None  # why it was not; None if it was
    reused: Session | None = None  # the earlier success, if its file is still there


def freshness_of(state: HomeState, entry: Entry) -> Freshness | None:
    """Return what the last check of a card has recorded, if any has.

    This compares no files, since an open page is drawn again after every change.
    """
    if success := entry.tally.up_to_date_with:
        at = [each.at for each in entry.card.log if each.event is EventType.UP_TO_DATE][-1]
        return Freshness(checked_at=at, reused=state.ended_session(success))
    last = state.session(entry.card.work_sessions[-1]) if entry.card.work_sessions else None
    if last and last.outdated:
        return Freshness(checked_at=last.started_at, changes=last.outdated)
    return None
