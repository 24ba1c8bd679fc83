"""What has happened since a moment, from the cards' logs and the sessions that have ended."""

import re
from datetime import UTC, date, datetime, timedelta

from hermit.model.card import Card, Entry
from hermit.model.events import Status
from hermit.model.session import Session
from hermit.model.track_record import Figures, Span, end_of, figures_of, finish_of
from hermit.store.ended_sessions import Ended, ended_since
from hermit.store.layout import place_of
from hermit.store.survey import Survey

_ARCHIVED = f"board/{Status.ARCHIVED}/"
_MONTH = re.compile(rf"{_ARCHIVED}(\d{{4}}-\d\d)/")


class Activity:
    def __init__(self, survey: Survey, since: datetime) -> None:
        self.span = Span(since, survey.now)
        ended = sessions_since(survey, since)
        self.sessions, self.unreadable = ended.sessions, ended.unreadable
        self.cards = [*survey.board.cards.values(), *_archived_since(survey, since)]
        finishes = filter(None, map(finish_of, self.cards))
        within = (each for each in finishes if self.span.holds(each.at))
        self.finishes = sorted(within, key=lambda each: (each.at, each.id), reverse=True)

    def figures(self, span: Span | None = None) -> Figures:
        return figures_of(span or self.span, self.finishes, self.sessions)

    def sessions_in(self, span: Span) -> list[Session]:
        return [each for each in self.sessions if span.holds(end_of(each))]


def sessions_since(survey: Survey, since: datetime) -> Ended:
    """Those that ended since then. They are filed by the day on which they began."""
    longest = timedelta(days=2, seconds=survey.board.config.max_runtime)
    day, span = since.date(), Span(since, survey.now)
    ended = ended_since(survey, day - min(longest, day - date.min))
    return Ended([each for each in ended.sessions if span.holds(end_of(each))], ended.unreadable)


def _archived_since(survey: Survey, since: datetime) -> list[Entry]:
    """They are not put on the board, which the watcher's other duties go on to use."""
    board, zone = survey.board, survey.board.config.zone
    first_month = since.astimezone(UTC).isoformat()[:7]
    files = {}
    for path, file in survey.snapshot.files.items():
        month = _MONTH.match(path)
        if path.startswith(_ARCHIVED) and not (month and month[1] < first_month):
            place = place_of(path)
            if place.status is Status.ARCHIVED and place.name not in board.cards:
                files[place.name] = file
    survey.index.preload(Card, list(files.values()), zone)
    return [
        Entry.of(id, Status.ARCHIVED, file.path, card)
        for id, file in files.items()
        if isinstance(card := survey.index.read(Card, file, zone), Card)
    ]
