"""A run of a flow: the cards that were added when it was started, with one state and one cost."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from enum import StrEnum, auto

from hermit.model.board import Board
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED, Status
from hermit.model.cards.plans import BadLink, in_order
from hermit.model.fields.records import record


class RunState(StrEnum):
    """The state of a whole run. It is the first of these that fits."""

    FAILED = auto()  # Hermit has stopped trying one of its cards
    NEEDS_YOU = auto()  # a card is blocked, in review or in triage
    RUNNING = auto()
    WAITING = auto()
    CANCELLED = auto()
    DONE = auto()


@record
class FlowRun:
    """One run of a flow. Nothing stores it: its cards' logs say that they belong to it."""

    id: str
    entries: tuple[Entry, ...]
    live_cost_usd: float = 0.0  # of its sessions that have not ended

    @property
    def flow(self) -> str:
        """Return the name of the flow that it was started from."""
        return self.entries[0].flow or ""

    @property
    def started_at(self) -> datetime:
        return min(each.tally.created.at for each in self.entries if each.tally.created)

    @property
    def unfinished(self) -> list[Entry]:
        """Return its cards that have yet to run, be reviewed, or land by themselves."""
        return [each for each in self.entries if each.status not in FINISHED or each.lands_next]

    @property
    def state(self) -> RunState:
        statuses = {each.status for each in self.unfinished}
        if any(each.has_failed for each in self.entries):
            return RunState.FAILED
        if statuses & {Status.BLOCKED, Status.REVIEW, Status.TRIAGE}:
            return RunState.NEEDS_YOU
        if statuses:
            return RunState.RUNNING if Status.RUNNING in statuses else RunState.WAITING
        is_whole = all(each.satisfies_children for each in self.entries)
        return RunState.DONE if is_whole else RunState.CANCELLED

    @property
    def cost_usd(self) -> float:
        """Return what all the sessions of its cards have cost."""
        events = (event for each in self.entries for event in each.card.log)
        return sum(event.cost_usd or 0.0 for event in events) + self.live_cost_usd


def runs_among(board: Board, entries: Iterable[Entry]) -> list[FlowRun]:
    """Group cards by their run, and return the runs, newest first."""
    grouped: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.flow_run:
            grouped.setdefault(entry.flow_run, []).append(entry)
    runs = []
    for id, members in grouped.items():
        live = filter(None, (board.live.get(each.tally.open_session or "") for each in members))
        cost = sum(session.cost_usd or 0.0 for session in live)
        runs.append(FlowRun(id=id, entries=_in_order(members), live_cost_usd=cost))
    return sorted(runs, key=lambda run: (run.started_at, run.id), reverse=True)


def _in_order(entries: list[Entry]) -> tuple[Entry, ...]:
    """Return a run's cards with parents first, and otherwise by id, with numbers as numbers."""
    entries.sort(key=lambda each: re.sub(r"\d+", lambda digits: digits[0].zfill(6), each.id))
    by_id = {each.id: each for each in entries}
    links = {id: [p for p in each.card.parents if p in by_id] for id, each in by_id.items()}
    with suppress(BadLink):  # an edit has made a cycle, which is a problem of its own
        return tuple(by_id[id] for id in in_order(links, "card"))
    return tuple(by_id.values())
