"""What has happened lately, from the commits and their trailers."""

import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import tzinfo
from itertools import islice

from hermit.model.fields.field_types import Json
from hermit.model.fields.time_format import spell_time
from hermit.store.git.history import History, LoggedCommit
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState
from hermit.system.terminal import Terminal, cells, fit

_POLL = 0.5


def ids_of(state: HomeState, typed: str) -> set[str]:
    """Every id that a card has had. It may have been deleted."""
    if typed in state.index.retired_ids(state.snapshot):
        return {typed}
    card_id = state.find(typed)
    entry = state.board.cards.get(card_id)
    return {card_id, *(event.id for event in (entry.card.log if entry else ()) if event.id)}


def recent(home: Home, commits: str, ids: Collection[str], most: int | None) -> list[LoggedCommit]:
    """Oldest first. With a card's ids, only the commits about it, and only its events."""
    found = History(home.git).walk(commits)
    if ids:
        mentions = History(home.git).walk(
            "--fixed-strings", *(f"--grep= {id}" for id in ids), commits
        )
        narrowed = (
            replace(each, events=tuple(pair for pair in each.events if pair[1] in ids))
            for each in mentions
        )
        found = (each for each in narrowed if each.events)
    return list(islice(found, most))[::-1]


def arrivals(home: Home, seen: str | None, ids: Collection[str]) -> Iterator[list[LoggedCommit]]:
    """The commits after `seen`, as they are made. It never ends."""
    while True:
        head = home.git.head().commit
        if head and head != seen:
            yield recent(home, f"{seen}..{head}" if seen else head, ids, None)
            seen = head
        time.sleep(_POLL)


def events_json(commits: list[LoggedCommit]) -> list[Json]:
    return [
        {
            "at": spell_time(each.at),
            "event": event,
            "id": id,
            "author": each.author,
            "commit": each.commit,
            "subject": each.subject,
        }
        for each in commits
        for event, id in each.events
    ]


def tail_lines(commits: list[LoggedCommit], zone: tzinfo | None, terminal: Terminal) -> list[str]:
    lines = []
    for each in commits:
        start = f"{each.at.astimezone(zone):%m-%d %H:%M} {each.commit[:7]} {fit(each.author, 8)} "
        indent = " " * cells(start)
        first, *rest = terminal.wrap(each.subject, indent, most=3) or [""]
        lines += [terminal.paint(start, "dim") + first.lstrip(), *rest]
    return lines
