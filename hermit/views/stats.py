"""Computes the board's statistics from its cards' logs.

A deleted card is not counted.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

from hermit.model.board import Board
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED, EventType, Status
from hermit.model.fields.field_types import Json
from hermit.model.fields.time_format import format_time, local_time, rough_duration
from hermit.system.terminal import Terminal


@dataclass(kw_only=True)
class _Totals:
    """The counts of cards, sessions, time and cost for one assignee, or for the whole board."""

    open: int = 0
    done: int = 0
    up_to_date: int = 0  # how often a card was completed without a worker, by an earlier result
    outcomes: Counter[str] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)
    cost_usd: float = 0.0

    def add(self, entry: Entry, since: datetime | None) -> None:
        """Add a card, counting only its events since `since`."""
        log = [event for event in entry.card.log if since is None or event.at >= since]
        claims = {e.session: e.at for e in entry.card.log if e.event is EventType.CLAIMED}
        self.open += entry.status not in FINISHED
        self.done += entry.satisfies_children and any(event.to is Status.DONE for event in log)
        self.up_to_date += sum(event.event is EventType.UP_TO_DATE for event in log)
        for event in log:
            if event.session in claims and event.event is not EventType.CLAIMED:
                self.outcomes[event.event] += 1
                self.seconds.append((event.at - claims[event.session]).total_seconds())
                self.cost_usd += event.cost_usd or 0.0

    def json(self) -> Json:
        """Return the totals as JSON."""
        return {
            "open": self.open,
            "done": self.done,
            "up_to_date": self.up_to_date,
            "sessions": self.outcomes.total(),
            "outcomes": dict(self.outcomes.most_common()),
            "median_seconds": round(median(self.seconds), 3) if self.seconds else None,
            "cost_usd": round(self.cost_usd, 6),
        }


def stats_json(board: Board, now: datetime, since: datetime | None) -> Json:
    """Return the number of cards in each folder, and the totals of each assignee, as JSON."""
    total, by_assignee = _Totals(), defaultdict[str, _Totals](_Totals)
    counts = Counter(entry.status for entry in board.cards.values())
    oldest: dict[Status, tuple[datetime, str]] = {}
    for entry in board.cards.values():
        total.add(entry, since)
        by_assignee[board.assignee(entry.card)].add(entry, since)
        if entry.tally.arrival and entry.status not in FINISHED:
            arrived = entry.tally.arrival.at, entry.id
            oldest[entry.status] = min(oldest.get(entry.status, arrived), arrived)
    return {
        "since": since and format_time(since),
        "counts": {status: counts[status] for status in Status},
        "unreadable": len(board.broken_cards.keys() - board.cards.keys()),
        "longest_in": {
            status: {"id": id, "seconds": round((now - at).total_seconds())}
            for status, (at, id) in oldest.items()
        },
        **total.json(),
        "assignees": {name: work.json() for name, work in sorted(by_assignee.items())},
    }


def stats_lines(board: Board, stats: Json, since: datetime | None, terminal: Terminal) -> list[str]:
    """Return the result of `stats_json` as two tables, by folder and by assignee."""
    folders = [("FOLDER", "CARDS", "LONGEST THERE")]
    for status, count in stats["counts"].items():
        longest = stats["longest_in"].get(status)
        text = f"{rough_duration(longest['seconds'])}  {longest['id']}" if longest else ""
        folders.append((status, f"{count:,}", text))
    if stats["unreadable"]:
        folders.append(("unreadable", f"{stats['unreadable']:,}", "see hermit board.check"))
    work: list[tuple[str, ...]] = [("ASSIGNEE", "OPEN", "DONE", "SESSIONS", "MEDIAN", "COST")]
    for name, each in [*stats["assignees"].items(), ("all", stats)]:
        counts = (f"{each[key]:,}" for key in ("open", "done", "sessions"))
        took = "-" if each["median_seconds"] is None else rough_duration(each["median_seconds"])
        work.append((name, *counts, took, f"${each['cost_usd']:,.2f}"))
    period = f"Since {local_time(since, board.config.zone)}" if since else "Since the beginning"
    outcomes = ", ".join(f"{count:,} {name}" for name, count in stats["outcomes"].items())
    reused = f"Up to date, with no session: {stats['up_to_date']:,}"
    return [
        *terminal.table(folders, header=True),
        "",
        terminal.paint(period, "bold"),
        *terminal.table(work, header=True),
        *(["", *terminal.wrap(f"Outcomes: {outcomes}")] if outcomes else []),
        *(["", reused] if stats["up_to_date"] else []),
    ]
