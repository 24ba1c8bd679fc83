"""Computes the health report: alerts, routines, channels, fragile areas and lessons."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from hermit.budget.view import period_spends
from hermit.model.fields.records import record
from hermit.model.fields.time_format import rough_duration
from hermit.model.knowledge.page import PageFolder
from hermit.model.sessions.session import Session
from hermit.model.text import counted
from hermit.reports.summaries import attention_items, short_lines
from hermit.reports.summaries.activity import sessions_since
from hermit.reports.summaries.attention_items import AttentionItem
from hermit.reports.summaries.channel_states import ChannelState, channel_states
from hermit.reports.summaries.fragility import FragileArea, fragile_areas
from hermit.reports.summaries.track_record import end_of, is_upkeep
from hermit.routines import cards as making
from hermit.routines import cursors
from hermit.store.pages import read_pages
from hermit.store.scan.home_state import HomeState
from hermit.views.overview import Overview

LOOKS_BACK = timedelta(days=30)
_STALE = timedelta(days=14)


@record
class Health:
    """The contents of the health report."""

    alerts: list[AttentionItem]
    routines: int  # that are enabled
    ailing_routines: list[AttentionItem]
    channels: list[ChannelState]
    fragile: list[FragileArea]
    stale_proposals: list[AttentionItem]
    lessons: list[AttentionItem]
    topic_pages: int
    raw_notes: int
    unreadable: list[str]

    @property
    def channel_troubles(self) -> list[AttentionItem]:
        return [
            AttentionItem(
                kind="channel", subject=each.name, text=each.trouble, fix="hermit channel.test"
            )
            for each in self.channels
            if each.trouble
        ]


def health_of(state: HomeState) -> Health:
    """Compute the health report, from the home's state and its last 30 days of sessions."""
    overview, pages = Overview(state), read_pages(state)
    ended = sessions_since(state, state.now - LOOKS_BACK)
    return Health(
        alerts=[
            *attention_items.holds(overview),
            *_alerts(state),
            *attention_items.problems(overview),
        ],
        routines=sum(bool(x.record and x.record.enabled) for x in state.routines.values()),
        ailing_routines=list(_ailing_routines(state)),
        channels=channel_states(state),
        fragile=fragile_areas(ended.sessions),
        stale_proposals=[
            replace(each, text=f"open for {rough_duration(state.now - each.at)}: {each.text}")
            for each in attention_items.open_proposals(state)
            if each.at and state.now - each.at > _STALE
        ],
        lessons=lessons_in(ended.sessions),
        topic_pages=len(pages.on(PageFolder.COMPILED)),
        raw_notes=len(pages.on(PageFolder.RAW)),
        unreadable=ended.unreadable,
    )


def _alerts(state: HomeState) -> Iterator[AttentionItem]:
    for spend in period_spends(state):
        if spend.is_reached:
            yield AttentionItem(kind="budget", text=str(spend), fix="hermit budget.show")
    yield from attention_items.open_alerts(state)


def _ailing_routines(state: HomeState) -> Iterator[AttentionItem]:
    """Yield an item for each routine whose card has failed or whose last slot was missed.

    A routine that cannot be read is listed among the problems instead.
    """
    for name, saved in state.routines.items():
        routine = saved.record
        if routine is None or routine.is_upkeep or not routine.enabled:
            continue
        cursor = cursors.current(state, saved, routine)
        if failed := making.failed_cards(state, name):
            text, fix = f"{failed[-1].id} has failed", f"hermit card.why {failed[-1].id}"
            yield AttentionItem(kind="failed", subject=name, text=text, fix=fix)
        elif cursor.misses and cursor.history:
            text = f"missed {counted(cursor.misses, 'time')} in a row: {cursor.history[-1].text}"
            yield AttentionItem(kind="missed", subject=name, text=text, fix="hermit routine.list")


def lessons_in(sessions: Sequence[Session]) -> list[AttentionItem]:
    """Return the distinct lessons that workers left in the sessions, newest first."""
    found: dict[str, AttentionItem] = {}
    for session in reversed(sessions):
        for text in () if is_upkeep(session.source) else session.lessons:
            lesson = AttentionItem(kind="lesson", text=text, at=end_of(session))
            found.setdefault(" ".join(text.casefold().split()), lesson)
    return list(found.values())


def fragile_lines(fragile: Sequence[FragileArea]) -> list[str]:
    """Return the section of a report that lists fragile areas."""
    rows = [
        f"{x.area} {x.name}: {x.failures:,} of {x.attempts:,} failed: {x.last_error}"
        for x in fragile
    ]
    return short_lines.part("Fragile", rows)


def health_lines(health: Health) -> list[str]:
    """Return the health report as text."""
    amiss = short_lines.joined(
        short_lines.to_act_on("Alerts", health.alerts),
        short_lines.to_act_on("Routines in trouble", health.ailing_routines),
        short_lines.to_act_on("Channels in trouble", health.channel_troubles),
        fragile_lines(health.fragile),
        short_lines.titled_list("Stale proposals", health.stale_proposals),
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
        short_lines.titled_list(f"Lessons of {LOOKS_BACK.days} days", health.lessons),
        short_lines.unreadable(health.unreadable),
    )
