"""How the home is doing: alerts, routines, channels, fragile areas, proposals and learnings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from hermit.model import vigil
from hermit.model.fragility import Fragile, fragile_areas
from hermit.model.knowledge import Shelf
from hermit.model.session import Session
from hermit.model.spelling import roughly
from hermit.model.text import counted
from hermit.model.track_record import end_of, is_upkeep
from hermit.reports import matters, short_lines
from hermit.reports.activity import sessions_since
from hermit.reports.channel_states import ChannelState, channel_states
from hermit.reports.cost_view import standings
from hermit.reports.matters import Matter
from hermit.reports.overview import Overview
from hermit.routines import cursors, making
from hermit.routines.heartbeat import stored_pulse
from hermit.store.pages import read_pages
from hermit.store.survey import Survey

LOOKS_BACK = timedelta(days=30)
_STALE = timedelta(days=14)


@dataclass(frozen=True, kw_only=True)
class Health:
    alerts: list[Matter]
    routines: int  # that are enabled
    ailing_routines: list[Matter]
    channels: list[ChannelState]
    fragile: list[Fragile]
    stale_proposals: list[Matter]
    lessons: list[Matter]
    topic_pages: int
    raw_notes: int
    unreadable: list[str]

    @property
    def channel_troubles(self) -> list[Matter]:
        return [
            Matter(kind="channel", subject=each.name, text=each.trouble, fix="hermit channel.test")
            for each in self.channels
            if each.trouble
        ]


def health_of(survey: Survey) -> Health:
    overview, pages = Overview(survey), read_pages(survey)
    ended = sessions_since(survey, survey.now - LOOKS_BACK)
    return Health(
        alerts=[*matters.holds(overview), *_alerts(survey), *matters.problems(overview)],
        routines=sum(bool(x.record and x.record.enabled) for x in survey.routines.values()),
        ailing_routines=list(_ailing_routines(survey)),
        channels=channel_states(survey),
        fragile=fragile_areas(ended.sessions),
        stale_proposals=[
            replace(each, text=f"open for {roughly(survey.now - each.at)}: {each.text}")
            for each in matters.open_proposals(survey)
            if each.at and survey.now - each.at > _STALE
        ],
        lessons=lessons_in(ended.sessions),
        topic_pages=len(pages.on(Shelf.COMPILED)),
        raw_notes=len(pages.on(Shelf.RAW)),
        unreadable=ended.unreadable,
    )


def _alerts(survey: Survey) -> Iterator[Matter]:
    for standing in standings(survey):
        if standing.is_reached:
            yield Matter(kind="budget", text=str(standing), fix="hermit budget.show")
    for text in vigil.alerts_in(survey.board, survey.now).values():
        yield Matter(kind="alert", text=text)
    pulse = stored_pulse(survey.home)
    for name, alert in pulse.by_model.items() if pulse else ():
        yield Matter(kind="checklist", subject=name, text=alert.text, at=alert.since)


def _ailing_routines(survey: Survey) -> Iterator[Matter]:
    """One that cannot be read is among the problems."""
    for name, saved in survey.routines.items():
        routine = saved.record
        if routine is None or routine.is_upkeep or not routine.enabled:
            continue
        cursor = cursors.current(survey, saved, routine)
        if failed := making.failed_cards(survey, name):
            text, fix = f"{failed[-1].id} has failed", f"hermit card.why {failed[-1].id}"
            yield Matter(kind="failed", subject=name, text=text, fix=fix)
        elif cursor.misses and cursor.history:
            text = f"missed {counted(cursor.misses, 'time')} running: {cursor.history[-1].text}"
            yield Matter(kind="missed", subject=name, text=text, fix="hermit routine.list")


def lessons_in(sessions: Sequence[Session]) -> list[Matter]:
    """Each once, newest first."""
    found: dict[str, Matter] = {}
    for session in reversed(sessions):
        for text in () if is_upkeep(session.source) else session.lessons:
            lesson = Matter(kind="lesson", text=text, at=end_of(session))
            found.setdefault(" ".join(text.casefold().split()), lesson)
    return list(found.values())


def fragile_lines(fragile: Sequence[Fragile]) -> list[str]:
    rows = [
        f"{x.area} {x.name}: {x.failures:,} of {x.attempts:,} failed: {x.last_error}"
        for x in fragile
    ]
    return short_lines.part("Fragile", rows)


def health_lines(health: Health) -> list[str]:
    amiss = short_lines.joined(
        short_lines.to_act_on("Alerts", health.alerts),
        short_lines.to_act_on("Routines in trouble", health.ailing_routines),
        short_lines.to_act_on("Channels in trouble", health.channel_troubles),
        fragile_lines(health.fragile),
        short_lines.matters("Stale proposals", health.stale_proposals),
    )
    channels = ", ".join(each.name for each in health.channels)
    counts = [
        f"{counted(health.routines, 'routine')} enabled.",
        f"Channels: {channels}." if channels else "No channel is set up.",
        f"{counted(health.topic_pages, 'topic page')}, {counted(health.raw_notes, 'raw note')}.",
    ]
    return short_lines.joined(
        amiss or ["Nothing is amiss."],
        counts,
        short_lines.matters(f"Lessons of {LOOKS_BACK.days} days", health.lessons),
        short_lines.unreadable(health.unreadable),
    )
