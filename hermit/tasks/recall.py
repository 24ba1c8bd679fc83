"""Defines `hermit recall`, which searches everything that the home remembers."""

import os
import sys
from datetime import UTC, datetime

from invoke.context import Context

from hermit.tasks.cli.command import command, print_json, print_lines, whole_number


@command(
    query="A question or some words, in quotes.",
    kind="Only these: card, session, proposal, knowledge, chat.",
    since="Only from then on: 7d, '2h ago', 2026-12-01.",
    until="Only up to then.",
    limit="How many; 0 is all.",
)
def recall(
    c: Context,
    query: str,
    kind: str | None = None,
    since: str | None = None,
    until: str | None = None,
    limit: str = "10",
    json: bool = False,
) -> None:
    """Search cards, sessions, proposals, knowledge and chat."""
    from hermit.knowledge.recall import search
    from hermit.knowledge.recall.view import hit_json, hit_lines
    from hermit.store.home import find_home
    from hermit.store.scan.index import Index
    from hermit.store.transaction.transaction import read_home
    from hermit.system.terminal import Terminal

    most = whole_number("--limit", limit) or 2**31
    home = find_home()
    with Index(home) as index:
        zone = read_home(index).board.config.zone  # this also learns which secrets to redact
    question = search.read_query(
        query, datetime.now(UTC), zone, kind=kind, since=since, until=until, limit=most
    )
    is_operator = not os.environ.get("HERMIT_SESSION")
    hits, note = search.recall(home, question, may_read_chat=is_operator)
    if json:
        print_json([hit_json(hit) for hit in hits])
    else:
        print_lines(hit_lines(hits, zone, Terminal.current()))
    if note:
        print(note, file=sys.stderr)
