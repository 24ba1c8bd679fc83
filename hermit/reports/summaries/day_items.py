"""Collects what a brief says about the day itself: what is due, and what changed in the code."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta
from itertools import islice, takewhile

from hermit.model.cards.events import FINISHED
from hermit.model.errors import Refusal
from hermit.model.fields.time_format import format_time
from hermit.model.schedules.in_words import timing_in_words
from hermit.model.schedules.schedule import moment_of
from hermit.model.settings.projects import Project
from hermit.projects.git.repo import open_project
from hermit.reminders.reminders import due_at
from hermit.reports.summaries.attention_items import AttentionItem
from hermit.reports.summaries.track_record import TimeRange
from hermit.routines import cursors
from hermit.store.scan.home_state import HomeState
from hermit.workers.worktrees import records_in

_MOST_COMMITS = 200  # of one project


def due_on(state: HomeState, days_from_now: int) -> list[AttentionItem]:
    """Return the reminders, routines and held cards that are still due on a day, in order."""
    zone = state.board.config.zone
    day = state.now.astimezone(zone).date() + timedelta(days=days_from_now)
    start, end = (
        moment_of(datetime.combine(day + timedelta(days=n), time()), zone) for n in (0, 1)
    )
    tick = timedelta(milliseconds=1)
    span = TimeRange(max(start - tick, state.now), end - tick)
    found = [*_reminders(state, span), *_routines(state, span), *_held_cards(state, span)]
    return sorted(found, key=lambda each: each.at or end)


def _reminders(state: HomeState, span: TimeRange) -> Iterator[AttentionItem]:
    zone = state.board.config.zone
    for name, saved in state.reminders.items():
        at = due_at(state, saved)
        if at and at <= span.since and saved.record:
            later = saved.record.after_sending(span.since, zone)
            at = later.due_at(span.since, zone) if later else None
        if at and span.holds(at) and saved.record:
            yield AttentionItem(kind="reminder", subject=name, text=saved.record.text, at=at)


def _routines(state: HomeState, span: TimeRange) -> Iterator[AttentionItem]:
    """Yield the first slot of each routine that makes cards. It is no news, since it is regular."""
    for name, saved in state.routines.items():
        if (routine := saved.record) and routine.enabled and not routine.is_upkeep:
            anchor = cursors.current(state, saved, routine).anchor
            times = routine.times(span.since, anchor, state.board.config.zone)
            if slots := list(islice(takewhile(span.holds, times), 2)):
                often = f", {timing_in_words(routine.schedule, routine.every)}" * (len(slots) > 1)
                text = f"{routine.title or name}{often}"
                yield AttentionItem(
                    kind="routine", subject=name, text=text, at=slots[0], is_news=False
                )


def _held_cards(state: HomeState, span: TimeRange) -> Iterator[AttentionItem]:
    for entry in state.board.cards.values():
        if (at := entry.card.not_before) and span.holds(at) and entry.status not in FINISHED:
            text = entry.card.title
            yield AttentionItem(kind="card", subject=entry.id, text=text, at=at, is_news=False)


def code_changes(state: HomeState, span: TimeRange) -> list[AttentionItem]:
    """Return the commits that reached each project's base in the period, whoever made them."""
    found: list[AttentionItem] = []
    for project in state.board.projects.values():
        with suppress(Refusal):  # `doctor` and the project's cards report that
            found += _commits(state, project, span)
    return sorted(found, key=lambda each: each.at or span.since, reverse=True)


def _commits(state: HomeState, project: Project, span: TimeRange) -> Iterator[AttentionItem]:
    repository, prefix = open_project(project.path)
    base = project.settings.base or state.board.config.base or repository.default_branch()
    records = (f":(exclude){each}" for each in records_in(state.home, repository))
    listed = repository.text(
        *("log", "--first-parent", "--no-show-signature", f"-{_MOST_COMMITS}"),
        *("--format=%cI %s (%an)", f"--since={format_time(span.since.replace(microsecond=0))}"),
        f"--remotes=*/{base}",  # where pull requests are merged
        *("--end-of-options", base, "--", f":(literal){prefix}" if prefix else ".", *records),
        env={"GIT_LITERAL_PATHSPECS": "0"},
    )
    for at, _, text in (line.partition(" ") for line in filter(None, listed.split("\n"))):
        if span.holds(moment := datetime.fromisoformat(at)):
            yield AttentionItem(
                kind="commit", subject=project.name, text=text, at=moment, is_news=False
            )
