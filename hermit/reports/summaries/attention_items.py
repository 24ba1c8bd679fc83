"""Collects what reports list for the operator: holds, questions, problems and proposals."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from hermit.heartbeat.alerts import UNANSWERED, alerts_in
from hermit.heartbeat.job import saved_state
from hermit.model.cards.card import Entry
from hermit.model.cards.events import WATCHER, EventType, Status
from hermit.model.fields.records import record
from hermit.model.proposals.proposal import ProposalEventType
from hermit.model.rules.waiting import WaitReason
from hermit.model.rules.why import Why
from hermit.model.text import counted, one_line
from hermit.proposals.view import signal_text
from hermit.reports.summaries.track_record import TimeRange, is_upkeep
from hermit.routines import cursors
from hermit.routines.slots import SlotResult, due
from hermit.store.scan.home_state import HomeState
from hermit.views.board_view import CardFilter, selected
from hermit.views.overview import Overview

_QUESTION = "question"
# The operator chose these reasons for waiting, and so already knows of them.
_CHOSEN = (EventType.BLOCKED, WaitReason.WAITING_ON_HUMAN)
_UNDECIDED = (
    ProposalEventType.PROPOSED,
    ProposalEventType.EDITED,
    ProposalEventType.MOVED,
    ProposalEventType.ASKED_AGAIN,
    ProposalEventType.MERGED,
)


@record
class AttentionItem:
    """One entry of a list in a report, such as a question, a problem or a proposal."""

    kind: str
    subject: str | None = None  # a card, a proposal, a routine, a channel or a file
    text: str
    fix: str | None = None
    at: datetime | None = None
    is_news: bool = True  # whether this item alone makes a routine send its report, once


@record
class AttentionItems:
    """Everything that waits for the operator now, however long ago it arose."""

    holds: list[AttentionItem]
    cards: list[AttentionItem]  # questions first
    problems: list[AttentionItem]
    unlanded: list[AttentionItem]
    proposals: list[AttentionItem]

    @property
    def all(self) -> list[AttentionItem]:
        return [*self.holds, *self.cards, *self.problems, *self.unlanded, *self.proposals]


def needs_of(overview: Overview) -> AttentionItems:
    """Return everything that waits for the operator now."""
    cards, unlanded = [], []
    for entry, why in overview.needing_operator(selected(overview.board, CardFilter())):
        if entry.status is Status.DONE:
            unlanded.append(_of_card(entry, why))
        else:
            cards.append(_of_card(entry, why))
    return AttentionItems(
        holds=holds(overview),
        cards=sorted(cards, key=lambda each: each.kind != _QUESTION),
        problems=problems(overview),
        unlanded=unlanded,
        proposals=open_proposals(overview.state),
    )


def _of_card(entry: Entry, why: Why) -> AttentionItem:
    kind = _QUESTION if entry.is_asking else why.code
    return AttentionItem(
        kind=kind,
        subject=entry.id,
        text=one_line(why.cause, 2000),
        fix=why.fix,
        at=entry.tally.arrival.at if entry.tally.arrival else None,
        is_news=kind not in _CHOSEN and not is_upkeep(entry.source),
    )


def holds(overview: Overview) -> list[AttentionItem]:
    """Return an item for each of the home's holds.

    Only a halted profile is news. The other holds are the operator's choice, or end by themselves.
    """
    return [
        AttentionItem(
            kind=x.code, text=x.cause, fix=x.fix, is_news=x.code == WaitReason.PROFILE_HALTED
        )
        for x in overview.holds()
    ]


def problems(overview: Overview) -> list[AttentionItem]:
    """Return an item for each problem in the home's files."""
    return [
        AttentionItem(kind="problem", subject=each.path, text=f"line {each.line}: {each.message}")
        for each in overview.problems()
    ]


def open_alerts(state: HomeState, *, questions: bool = True) -> Iterator[AttentionItem]:
    """Yield the heartbeat's alerts: those that code finds now, and those from the checklist.

    Those of unanswered questions can be left out, for a report that lists the questions anyway.
    """
    for name, text in alerts_in(state.board, state.now).items():
        if questions or not name.startswith(UNANSWERED):
            yield AttentionItem(kind="alert", text=text)
    heartbeat = saved_state(state.home)
    for name, alert in heartbeat.by_model.items() if heartbeat else ():
        yield AttentionItem(kind="checklist", subject=name, text=alert.text, at=alert.since)


def open_proposals(state: HomeState) -> list[AttentionItem]:
    """Return an item for each proposal that waits for a decision."""
    return [
        AttentionItem(
            kind="proposal",
            subject=each.id,
            text=each.proposal.title,
            fix=f"hermit proposal.show {each.id}",
            at=each.proposal.log[0].at if each.proposal.log else None,
        )
        for each in state.proposals.open
    ]


def decided_proposals(state: HomeState, span: TimeRange) -> list[AttentionItem]:
    """Return the proposals whose last decision or verdict falls in `span`, newest first."""
    found = []
    for filed in state.proposals.all():
        steps = [each for each in filed.proposal.log if each.event not in _UNDECIDED]
        if steps and span.holds((last := steps[-1]).at):
            text = f"{last.event.replace('_', ' ')}: {filed.proposal.title}"
            if last == filed.proposal.verdict:
                text = f"{filed.proposal.title}. {signal_text(state, filed)}"
            is_news = last.by == WATCHER
            found.append(
                AttentionItem(
                    kind=last.event, subject=filed.id, text=text, at=last.at, is_news=is_news
                )
            )
    return sorted(found, key=lambda each: each.at or span.since, reverse=True)


def skipped_routines(state: HomeState, span: TimeRange) -> Iterator[AttentionItem]:
    """Yield an item for each routine that skipped slots in `span`.

    This includes the missed slots that no watcher has recorded yet. Routines that only send a
    report or do a chore are left out, since no work was lost.
    """
    for name, saved in state.routines.items():
        routine = saved.record
        if routine is None or routine.is_upkeep or not routine.enabled:
            continue
        cursor, zone = cursors.current(state, saved, routine), state.board.config.zone
        if unseen := due(routine, cursor, state.now, zone).skipped:
            cursor = cursor.after(unseen)
        skipped = [x for x in cursor.history if x.result is SlotResult.SKIPPED and span.holds(x.at)]
        if not skipped:
            continue
        first, count = skipped[0], sum(each.count for each in skipped[1:])
        # Slots in a row are kept as one, which may have begun before the span.
        times = islice(routine.times(span.since, cursor.anchor, zone), first.count)
        count += max(sum(each <= first.at for each in times), 1)
        yield AttentionItem(
            kind="skipped",
            subject=name,
            text=f"skipped {counted(count, 'time')}: {skipped[-1].text}",
            at=skipped[-1].at,
            is_news=count >= cursor.misses,  # otherwise the run of misses is an old one
        )
