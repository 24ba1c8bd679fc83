"""Computes the brief report: for the morning, the evening, or catching up after longer."""

from datetime import datetime, timedelta, tzinfo
from enum import StrEnum, auto

from hermit.budget.view import period_spends, price_text
from hermit.model.cards.events import WAITING, EventType
from hermit.model.fields.records import record
from hermit.model.fields.time_format import local_time, rough_duration
from hermit.model.text import counted
from hermit.reports.summaries import attention_items, day_items, short_lines
from hermit.reports.summaries.activity import Activity
from hermit.reports.summaries.attention_items import AttentionItem, AttentionItems
from hermit.reports.summaries.track_record import Figures, FinishedCard, is_upkeep
from hermit.store.scan.home_state import HomeState
from hermit.views.overview import Overview

_NOON, _END_OF_DAY = 12, 18


class BriefType(StrEnum):
    """Which kind of brief report is wanted, which decides its title and its usual period."""

    MORNING = auto()
    EVENING = auto()
    CATCH_UP = auto()


@record
class Brief:
    """The contents of a brief report."""

    occasion: BriefType
    needs: AttentionItems
    alerts: list[AttentionItem]
    due_today: list[AttentionItem]
    due_tomorrow: list[AttentionItem]  # only in the evening
    commits: list[AttentionItem]  # newest first
    figures: Figures
    finished: list[FinishedCard]  # newest first
    landed: list[str]
    up_to_date: list[str]  # the cards that were completed without a worker
    skipped: list[AttentionItem]
    decided: list[AttentionItem]
    running: list[AttentionItem]
    queued: list[AttentionItem]  # by priority
    budget: list[str]
    unreadable: list[str]


def brief_type_now(state: HomeState) -> BriefType:
    """Return the morning's type of brief before noon, and the evening's from then on."""
    hour = state.now.astimezone(state.board.config.zone).hour
    return BriefType.MORNING if hour < _NOON else BriefType.EVENING


def usual_start(state: HomeState, occasion: BriefType) -> datetime:
    """Return when a brief's period begins: 18:00 yesterday for a morning, or else midnight."""
    now = state.now.astimezone(state.board.config.zone)
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if occasion is BriefType.MORNING:
        return midnight.replace(hour=_END_OF_DAY) - timedelta(days=1)
    return midnight


def brief_of(state: HomeState, occasion: BriefType, since: datetime | None = None) -> Brief:
    """Compute the brief report for the time since `since`, or for its usual period."""
    activity = Activity(state, since or usual_start(state, occasion))
    needs, span = attention_items.needs_of(Overview(state)), activity.span
    return Brief(
        occasion=occasion,
        needs=needs,
        alerts=list(attention_items.open_alerts(state, questions=False)),
        due_today=day_items.due_on(state, 0),
        due_tomorrow=day_items.due_on(state, 1) if occasion is BriefType.EVENING else [],
        commits=day_items.code_changes(state, span),
        figures=activity.figures(),
        finished=activity.finishes,
        landed=activity.cards_with(EventType.LANDED),
        up_to_date=activity.cards_with(EventType.UP_TO_DATE),
        skipped=list(attention_items.skipped_routines(state, span)),
        decided=attention_items.decided_proposals(state, span),
        running=_running(state),
        queued=_queued(state, needs),
        budget=list(map(str, period_spends(state))),
        unreadable=activity.unreadable,
    )


def _running(state: HomeState) -> list[AttentionItem]:
    return [
        AttentionItem(
            kind="running",
            subject=each.card,
            text=": ".join(
                [f"for {rough_duration(state.now - each.started_at)}", *each.progress[-1:]]
            ),
            at=each.started_at,
        )
        for each in state.board.live.values()
        if not is_upkeep(each.source)
    ]


def _queued(state: HomeState, needs: AttentionItems) -> list[AttentionItem]:
    listed = {each.subject for each in needs.cards}
    waiting = (each for each in state.board.cards.values() if each.status in WAITING)
    return [
        AttentionItem(kind=each.status, subject=each.id, text=each.card.title)
        for each in sorted(waiting, key=lambda each: each.rank)
        if each.id not in listed and not is_upkeep(each.source)
    ]


_TITLES = {
    BriefType.MORNING: "Morning brief",
    BriefType.EVENING: "Evening brief",
    BriefType.CATCH_UP: "Catching up",
}


def brief_lines(brief: Brief, zone: tzinfo | None) -> list[str]:
    """Return a brief report as text."""
    figures = brief.figures
    landed = [f"{len(brief.landed):,} landed."] if brief.landed else []
    reused = len(brief.up_to_date)
    up_to_date = [f"{counted(reused, 'card')} up to date, with no worker."] if reused else []
    spent = [f"Spent {price_text(figures.cost)}."] if figures.cost.sessions else []
    budget = [f"{each}." for each in brief.budget] if spent else []
    queued = "Queued for the night" if brief.occasion is BriefType.EVENING else "Queued"
    return short_lines.joined(
        [f"{_TITLES[brief.occasion]}, since {local_time(figures.since, zone)}"],
        short_lines.to_act_on("Open alerts", brief.alerts),
        short_lines.needs(brief.needs) if brief.needs.all or not brief.alerts else [],
        short_lines.due("Due today", brief.due_today, zone),
        short_lines.due("Due tomorrow", brief.due_tomorrow, zone),
        [*short_lines.work(figures), *landed, *up_to_date, *spent, *budget],
        short_lines.finished(brief.finished, of_a_day=brief.occasion is not BriefType.CATCH_UP),
        short_lines.titled_list("Changed in the code", brief.commits),
        short_lines.titled_list("Skipped routines", brief.skipped),
        short_lines.decided(brief.decided),
        short_lines.titled_list("Running", brief.running),
        short_lines.titled_list(queued, brief.queued),
        short_lines.unreadable(brief.unreadable),
    )
