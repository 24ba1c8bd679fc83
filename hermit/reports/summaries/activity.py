"""What has happened since a moment, from the cards' logs and the sessions that have ended."""

import re
import time
from datetime import UTC, date, datetime, timedelta

from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Status
from hermit.model.sessions.session import Session
from hermit.reports.summaries.track_record import Figures, TimeRange, end_of, figures_of, finish_of
from hermit.store.layout import FileRole, place_of
from hermit.store.scan.ended_sessions import EndedSessions, ended_since, read_ahead
from hermit.store.scan.files import File
from hermit.store.scan.home_state import HomeState

_ARCHIVED = f"board/{Status.ARCHIVED}/"
_MONTH = re.compile(rf"{_ARCHIVED}(\d{{4}}-\d\d)/")
_A_MOMENT, _A_LOOK_UP = 0.2, 0.0002


class Activity:
    def __init__(self, state: HomeState, since: datetime) -> None:
        self.span = TimeRange(since, state.now)
        ended = sessions_since(state, since)
        self.sessions, self.unreadable = ended.sessions, ended.unreadable
        self.cards = [*state.board.cards.values(), *_archived_since(state, since)]
        finishes = filter(None, map(finish_of, self.cards))
        within = (each for each in finishes if self.span.holds(each.at))
        self.finishes = sorted(within, key=lambda each: (each.at, each.id), reverse=True)

    def figures(self, span: TimeRange | None = None) -> Figures:
        return figures_of(span or self.span, self.finishes, self.sessions)

    def sessions_in(self, span: TimeRange) -> list[Session]:
        return [each for each in self.sessions if span.holds(end_of(each))]


def sessions_since(state: HomeState, since: datetime) -> EndedSessions:
    """Those that ended since then."""
    ended, span = ended_since(state, _first_day(state, since)), TimeRange(since, state.now)
    return EndedSessions(
        sessions=[each for each in ended.sessions if span.holds(end_of(each))],
        unreadable=ended.unreadable,
    )


def _first_day(state: HomeState, since: datetime) -> date:
    """Sessions are filed by the day on which they began."""
    longest = timedelta(days=2, seconds=state.board.config.max_runtime)
    return since.date() - min(longest, since.date() - date.min)


def read_some(state: HomeState, since: datetime) -> bool:
    """Parses for a moment. True once every archived card, and each session since, is cached."""
    if not read_ahead(state, _first_day(state, since), _A_MOMENT):
        return False
    files, zone = list(_archived_files(state).values()), state.board.config.zone
    state.index.preload(Card, files, zone)
    parsing = 0.0
    for file in files:
        began = time.monotonic()
        state.index.read(Card, file, zone)
        # Only parsing counts, or so many could be cached that the end is never reached.
        parsing += took if (took := time.monotonic() - began) > _A_LOOK_UP else 0
        if parsing > _A_MOMENT:
            return False
    state.index.save()  # `doctor` opens the home for itself
    return True


def _archived_files(state: HomeState, first_month: str = "") -> dict[str, File]:
    """By id, those that are not on the board."""
    files = {}
    for path, file in state.snapshot.files.items():
        month = _MONTH.match(path)
        if path.startswith(_ARCHIVED) and not (month and month[1] < first_month):
            place = place_of(path)
            if place.role is FileRole.CARD and place.name not in state.board.cards:
                files[place.name] = file
    return files


def _archived_since(state: HomeState, since: datetime) -> list[Entry]:
    """They are not put on the board, which the watcher's other duties go on to use."""
    files = _archived_files(state, since.astimezone(UTC).isoformat()[:7])
    zone = state.board.config.zone
    state.index.preload(Card, list(files.values()), zone)
    return [
        Entry.of(id, Status.ARCHIVED, file.path, card)
        for id, file in files.items()
        if isinstance(card := state.index.read(Card, file, zone), Card)
    ]
