"""Reads what has happened since a given time, from cards' logs and ended sessions."""

import re
import time
from datetime import UTC, date, datetime, timedelta

from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import EventType, Status
from hermit.model.sessions.session import Session
from hermit.reports.summaries.track_record import Figures, TimeRange, end_of, figures_of, finish_of
from hermit.store.layout import FileRole, classify_path
from hermit.store.scan.ended_sessions import EndedSessions, ended_since, read_ahead
from hermit.store.scan.files import File
from hermit.store.scan.home_state import HomeState

_ARCHIVED = f"board/{Status.ARCHIVED}/"
_MONTH = re.compile(rf"{_ARCHIVED}(\d{{4}}-\d\d)/")
_TIME_SLICE, _CACHE_HIT_TIME = 0.2, 0.0002


class Activity:
    """The sessions that ended and the cards that were finished between `since` and now."""

    def __init__(self, state: HomeState, since: datetime) -> None:
        self.span = TimeRange(since, state.now)
        ended = sessions_since(state, since)
        self.sessions, self.unreadable = ended.sessions, ended.unreadable
        self.cards = [*state.board.cards.values(), *_archived_since(state, since)]
        finishes = filter(None, map(finish_of, self.cards))
        within = (each for each in finishes if self.span.holds(each.at))
        self.finishes = sorted(within, key=lambda each: (each.at, each.id), reverse=True)

    def figures(self, span: TimeRange | None = None) -> Figures:
        """Return the totals for a part of the period, or by default for all of it."""
        return figures_of(span or self.span, self.finishes, self.sessions)

    def cards_with(self, kind: EventType) -> list[str]:
        """Return the ids of the cards that had an event of this kind in the period."""
        return [
            entry.id
            for entry in self.cards
            if any(each.event is kind and self.span.holds(each.at) for each in entry.card.log)
        ]

    def sessions_in(self, span: TimeRange) -> list[Session]:
        """Return the sessions that ended in a part of the period."""
        return [each for each in self.sessions if span.holds(end_of(each))]


def sessions_since(state: HomeState, since: datetime) -> EndedSessions:
    """Return the sessions that ended between `since` and now."""
    ended, span = ended_since(state, _first_day(state, since)), TimeRange(since, state.now)
    return EndedSessions(
        sessions=[each for each in ended.sessions if span.holds(end_of(each))],
        unreadable=ended.unreadable,
    )


def _first_day(state: HomeState, since: datetime) -> date:
    """Return the earliest day on which a session that ended after `since` is taken to begin.

    Sessions are filed by the day on which they began.
    """
    longest = timedelta(days=2, seconds=state.board.config.max_runtime)
    return since.date() - min(longest, since.date() - date.min)


def read_some(state: HomeState, since: datetime) -> bool:
    """Parse a little more history into the cache, and return whether all of it is cached.

    The history is every archived card, and each session since `since`. A call is brief, so that the
    watcher stays responsive.
    """
    if not read_ahead(state, _first_day(state, since), _TIME_SLICE):
        return False
    files, zone = list(_archived_files(state).values()), state.board.config.zone
    state.index.preload(Card, files, zone)
    parsing = 0.0
    for file in files:
        began = time.monotonic()
        state.index.read(Card, file, zone)
        # Only parsing counts, or so many could be cached that the end is never reached.
        parsing += took if (took := time.monotonic() - began) > _CACHE_HIT_TIME else 0
        if parsing > _TIME_SLICE:
            return False
    state.index.save()  # `doctor` opens the home for itself
    return True


def _archived_files(state: HomeState, first_month: str = "") -> dict[str, File]:
    """Return the files of the archived cards that are not loaded on the board, by card id."""
    files = {}
    closed = [each for each in state.snapshot.closed.months if each >= _ARCHIVED + first_month]
    for path, file in (state.index.scanner.under(closed) | state.snapshot.files).items():
        month = _MONTH.match(path)
        if path.startswith(_ARCHIVED) and not (month and month[1] < first_month):
            place = classify_path(path)
            if place.role is FileRole.CARD and place.name not in state.board.cards:
                files[place.name] = file
    return files


def _archived_since(state: HomeState, since: datetime) -> list[Entry]:
    """Return the cards that were archived in the month of `since` or later.

    They are not added to the board object, which the watcher's other jobs go on to use.
    """
    files = _archived_files(state, since.astimezone(UTC).isoformat()[:7])
    zone = state.board.config.zone
    state.index.preload(Card, list(files.values()), zone)
    return [
        Entry.of(id, Status.ARCHIVED, file.path, card)
        for id, file in files.items()
        if isinstance(card := state.index.read(Card, file, zone), Card)
    ]
