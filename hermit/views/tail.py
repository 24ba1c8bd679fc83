"""Reads recent events from the home's commits and their trailers, for `hermit board.tail`."""

import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import tzinfo
from itertools import islice

from hermit.model.fields.field_types import Json
from hermit.model.fields.time_format import format_time
from hermit.store.git.history import History, LoggedCommit
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState
from hermit.system.terminal import Terminal, cells, fit

_POLL = 0.5


def ids_of(state: HomeState, typed: str) -> set[str]:
    """Return every id that a card has had, or just the given id if the card was deleted."""
    if typed in state.index.retired_ids(state.snapshot):
        return {typed}
    card_id = state.find(typed)
    entry = state.board.cards.get(card_id)
    return {card_id, *(event.id for event in (entry.card.log if entry else ()) if event.id)}


def recent(home: Home, commits: str, ids: Collection[str], most: int | None) -> list[LoggedCommit]:
    """Return the latest `most` commits in the git range `commits`, oldest first.

    If `ids` has a card's ids, only the commits about that card are returned, with only its events.
    """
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


def new_commits(home: Home, seen: str | None, ids: Collection[str]) -> Iterator[list[LoggedCommit]]:
    """Yield the commits after `seen` in batches as they are made, without end."""
    while True:
        head = home.git.head().commit
        if head and head != seen:
            yield recent(home, f"{seen}..{head}" if seen else head, ids, None)
            seen = head
        time.sleep(_POLL)


def events_json(commits: list[LoggedCommit]) -> list[Json]:
    """Return one JSON object for each event in the commits."""
    return [
        {
            "at": format_time(each.at),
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
    """Return each commit's time, hash, author and subject as text."""
    lines = []
    for each in commits:
        start = f"{each.at.astimezone(zone):%m-%d %H:%M} {each.commit[:7]} {fit(each.author, 8)} "
        indent = " " * cells(start)
        first, *rest = terminal.wrap(each.subject, indent, most=3) or [""]
        lines += [terminal.paint(start, "dim") + first.lstrip(), *rest]
    return lines
