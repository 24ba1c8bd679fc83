"""Defines the commands that review a card's work, follow it up and land it."""

import sys
from typing import TYPE_CHECKING

from invoke.context import Context

from hermit.model.text import one_line
from hermit.tasks.cli.card_output import SELECTION_HELP, change_cards_and_print
from hermit.tasks.cli.command import changing, command, print_json, print_lines, reading

if TYPE_CHECKING:
    from hermit.model.cards.card import Entry
    from hermit.store.scan.home_state import HomeState


@command(id=SELECTION_HELP)
def approve(c: Context, id: str, json: bool = False, dry_run: bool = False) -> None:
    """Accept a card in review/, or allow a card that came from a worker or a pull to run."""
    from hermit.actions.cards import moves

    change_cards_and_print(id, moves.approve, json, dry_run)


@command(
    repeated=("at",),
    id=SELECTION_HELP,
    reason="What must change. Its worker reads this.",
    at="PATH:LINE or PATH:FIRST-LAST, which the reason is about. With `: TEXT` after it, a comment "
    "of its own. Can be repeated.",
)
def reject(
    c: Context,
    id: str,
    reason: str | None = None,
    json: bool = False,
    at: list[str] | None = None,
    dry_run: bool = False,
) -> None:
    """Send a card's result back to its worker, or cancel one that waits for approval."""
    from hermit.actions.cards import moves
    from hermit.model.cards.line_comments import LineComment

    given = [LineComment.read(each) for each in at or ()]
    comments = [each._replace(text=each.text or reason or "") for each in given]
    overall = reason if all(each.text for each in given) else None
    change_cards_and_print(
        id, lambda draft, card: moves.reject(draft, card, overall, comments), json, dry_run
    )


@command(id=SELECTION_HELP, text="A question, an answer, or what to do next.")
def reply(c: Context, id: str, text: str, json: bool = False, dry_run: bool = False) -> None:
    """Say something to a card's agent. It goes on in its conversation, also if the card is done."""
    from hermit.actions.cards import moves

    change_cards_and_print(
        id, lambda draft, card: moves.reply(draft, card, text), json, dry_run, is_reply=True
    )


@command(
    names="List the files only.",
    since_review="Only what has changed since you last sent it back.",
    full="In a terminal, also show lock files and large changes.",
)
def diff(
    c: Context,
    id: str,
    names: bool = False,
    json: bool = False,
    since_review: bool = False,
    full: bool = False,
) -> None:
    """Show what a card has changed. Your next approval of it is for what this shows."""
    import os

    from hermit.store.local.shown_revisions import note_shown
    from hermit.system.terminal import Terminal
    from hermit.views.diff_view import diff_of, lines_for_reading, overview_lines

    with reading() as state:
        entry = state.entry(id)
        found = diff_of(state, entry, since_review=since_review)
    if (json or not names) and not os.environ.get("HERMIT_SESSION"):
        note_shown(state.home, entry, found.commit)
    if json:
        print_json(found.to_json())
        return
    if since_review and not found.since:
        print("hermit: there is no earlier review to compare with, so this is all", file=sys.stderr)
    terminal = Terminal.current()
    if sys.stdout.isatty():
        print_lines(lines_for_reading(found, terminal, names_only=names, full=full))
        return
    print_lines(overview_lines(found, terminal))
    if found.patch and not names:
        sys.stdout.buffer.write(b"\n" + found.patch)
        sys.stdout.buffer.flush()


@command(
    "open",
    path="Only print the folder, and start no shell. That is the default without a terminal.",
    merge="Merge the base in first, and leave any conflict for you to resolve.",
)
def open_card(
    c: Context, id: str, path: bool = False, merge: bool = False, json: bool = False
) -> None:
    """Start a shell in a card's workspace, to run or edit its work."""
    from hermit.actions.commands import require_operator
    from hermit.dispatch import opening

    require_operator()
    with reading() as state:
        entry = state.entry(id)
    with opening.opened(state, entry, merge=merge) as place:
        if json:
            print_json(place._asdict() | {"path": str(place.path)})
            return
        print_lines([str(place.path)])
        for line in opening.opening_lines(entry, place):
            print(one_line(line), file=sys.stderr)
        if not path and sys.stdin.isatty() and sys.stdout.isatty():
            print("This is a new shell. Leave it with `exit`.", file=sys.stderr)
            opening.run_shell(place)


@command(id=SELECTION_HELP)
def land(c: Context, id: str, json: bool = False, dry_run: bool = False) -> None:
    """Add a card's work to its base or to a pull request, if the hooks and `verify` pass."""
    from hermit.actions.cards.selection import change_named
    from hermit.dispatch.landing import queue_landing
    from hermit.model.errors import Refusal
    from hermit.views.card_view import card_json
    from hermit.views.landing_view import landing_result

    asked, is_selection, state = changing(
        lambda draft: change_named(draft, id, queue_landing), dry_run=dry_run
    )
    cards, failures = [], []
    for entry in asked:
        if dry_run:
            cards.append(card_json(state.board, entry) | {"dry_run": True})
            print_lines([] if json else [f"{entry.id} would be checked and landed"])
            continue
        state, entry = _landed(state, entry)
        try:
            result = landing_result(state, entry)
        except Refusal as refusal:
            failures.append(str(refusal))
            continue
        cards.append(card_json(state.board, entry))
        print_lines([] if json else result)
    if failures:
        raise Refusal("; ".join(failures))
    if json:
        print_json(cards if is_selection else cards[0])


def _landed(state: "HomeState", asked: "Entry") -> tuple["HomeState", "Entry"]:
    """Run a card's landing, and push it if it is for a pull request."""
    from hermit.dispatch.landing import run_landing

    if sys.stderr.isatty():
        print(f"Landing {asked.id}. `hermit card.log {asked.id}` shows its check.", file=sys.stderr)
    state, card_id = run_landing(state.home, asked)
    if state.entry(card_id).tally.to_push:
        from hermit.forges.polling import push_now

        state = push_now(state, state.entry(card_id))
    return state, state.entry(card_id)
