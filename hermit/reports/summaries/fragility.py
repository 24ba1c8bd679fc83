"""Finds fragile areas: the cards, routines, profiles and files whose sessions often fail."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum, auto

from hermit.model.fields.records import record
from hermit.model.sessions.session import Session
from hermit.model.text import one_line
from hermit.reports.summaries.track_record import has_failed

_REPEATED = 2
_LEAST_SHARE = 0.25  # whatever is used often fails now and then


class AreaType(StrEnum):
    """The kind of thing by which failures are grouped."""

    ROUTINE = auto()
    PROFILE = auto()
    FILE = auto()
    CARD = auto()


@record
class FragileArea:
    """A card, routine, profile or file whose sessions have failed repeatedly."""

    area: AreaType
    name: str
    failures: int
    attempts: int
    last_error: str


def fragile_areas(sessions: Iterable[Session]) -> list[FragileArea]:
    """Return the fragile areas in the sessions, the one with the most failures first.

    The sessions must be in order of time.
    """
    attempts: dict[tuple[AreaType, str], int] = defaultdict(int)
    failures: dict[tuple[AreaType, str], list[Session]] = defaultdict(list)
    for session in sessions:
        failed = has_failed(session)
        for place in set(_areas_of(session)) if failed is not None else ():
            attempts[place] += 1
            if failed:
                failures[place].append(session)
    found = [
        FragileArea(
            area=area,
            name=name,
            failures=len(failed),
            attempts=attempts[area, name],
            last_error=one_line(failed[-1].error or str(failed[-1].outcome), 200),
        )
        for (area, name), failed in failures.items()
        if _is_repeated(area, failed) and len(failed) >= _LEAST_SHARE * attempts[area, name]
    ]
    return sorted(found, key=lambda each: (-each.failures, each.area, each.name))


def _areas_of(session: Session) -> Iterator[tuple[AreaType, str]]:
    yield AreaType.CARD, session.card
    yield AreaType.PROFILE, session.profile
    for source in session.source.split("/"):
        if source.startswith("routine:"):
            yield AreaType.ROUTINE, source.removeprefix("routine:")
    for path in (*session.changed_files, *session.deleted_files):
        yield AreaType.FILE, path


def _is_repeated(area: AreaType, failed: list[Session]) -> bool:
    """Return whether an area has failed often enough to be reported.

    The retries of one card say nothing against its profile, its routine or its files, so those need
    failures on different cards.
    """
    return len(failed if area is AreaType.CARD else {each.card for each in failed}) >= _REPEATED
