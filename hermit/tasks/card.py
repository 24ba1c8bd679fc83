"""Commands that add a card, show one, or change one or several."""

from typing import TYPE_CHECKING

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.tasks.cli.body_input import BODY_FILE_HELP, read_body
from hermit.tasks.cli.card_output import SELECTION_HELP, change_and_print, change_cards_and_print
from hermit.tasks.cli.command import command, print_json, print_lines, reading

if TYPE_CHECKING:
    from hermit.model.cards.card import Entry
    from hermit.store.transaction.draft import Draft

_FIELD_HELP = {
    "body": "The details.",
    "run": "A shell command, which makes it a shell card.",
    "assignee": "A profile, or `human`.",
    "priority": "Higher goes first.",
    "tags": "Labels, with commas between them.",
    "not_before": "Do not start before this time, e.g. '2027-01-05 09:00'.",
    "project": "The project that it works on.",
    "workspace": "`scratch`, `worktree`, or a directory.",
    "base": "The branch that its worktree starts from and lands on.",
    "landing": "How its work lands: merge, squash, rebase or pull_request.",
    "verify": "A command that must pass before it counts as done.",
    "sources": "Files that the work is made from, with commas between them, e.g. 'src/**'.",
    "targets": "Files that it leaves. It runs again only if one of these or a source changes.",
    "model": "The model, instead of the profile's.",
    "effort": "How much the model thinks: low, medium, high, xhigh or max.",
    "goal": "What must be true for it to be done.",
    "failure_limit": "Failures in a row before giving up.",
    "max_runtime": "The longest session, e.g. 30m.",
    "max_cost_usd": "What its sessions may cost together.",
}
_FORCE_HELP = "Run it even though it is up to date, or is in a block loop and was not rewritten."


@command(
    repeated=("parent", "tag"),
    title="What is to be done, in a line.",
    parent="A card that must be done first. Can be repeated.",
    tag="A label. Can be repeated.",
    status="The folder; triage holds it as a draft.",
    key="Adding a card with the same key again adds nothing.",
    review="Stop in review/ for your approval.",
    reviewer="The same, after this profile has reviewed it.",
    land="Merge its branch into its base once it is done.",
    body_file=BODY_FILE_HELP,
    **_FIELD_HELP,
)
def add(
    c: Context,
    title: str,
    body: str | None = None,
    body_file: str | None = None,
    run: str | None = None,
    assignee: str | None = None,
    parent: list[str] | None = None,
    status: str = "todo",
    key: str | None = None,
    priority: str | None = None,
    tag: list[str] | None = None,
    tags: str | None = None,
    not_before: str | None = None,
    project: str | None = None,
    workspace: str | None = None,
    verify: str | None = None,
    sources: str | None = None,
    targets: str | None = None,
    base: str | None = None,
    landing: str | None = None,
    review: bool = False,
    reviewer: str | None = None,
    land: bool = False,
    model: str | None = None,
    effort: str | None = None,
    goal: str | None = None,
    failure_limit: str | None = None,
    max_runtime: str | None = None,
    max_cost_usd: str | None = None,
    json: bool = False,
) -> None:
    """Add a card."""
    typed = {name: value for name, value in locals().items() if name in _FIELD_HELP}
    typed |= {"title": title, "key": key, "tags": ",".join([*(tag or ()), tags or ""]).strip(",")}
    typed |= {
        "review": reviewer or str(review),
        "land": str(land),
        "body": read_body(body, body_file),
    }
    from hermit.actions.cards import cards
    from hermit.model.cards.card import Card
    from hermit.model.cards.events import read_status

    def work(draft: "Draft") -> "Entry":
        parents = cards.find_parents(draft, parent or ())
        card = Card(**cards.read_fields(draft, typed), parents=parents)
        return cards.add(draft, card, read_status(status))

    change_and_print(work, json)


@command(
    id=SELECTION_HELP,
    body_file=BODY_FILE_HELP,
    title="What is to be done, in a line.",
    review="true, false or a profile.",
    land="true or false.",
    **_FIELD_HELP,
)
def edit(
    c: Context,
    id: str,
    title: str | None = None,
    body: str | None = None,
    body_file: str | None = None,
    run: str | None = None,
    assignee: str | None = None,
    priority: str | None = None,
    tags: str | None = None,
    not_before: str | None = None,
    project: str | None = None,
    workspace: str | None = None,
    verify: str | None = None,
    sources: str | None = None,
    targets: str | None = None,
    base: str | None = None,
    landing: str | None = None,
    review: str | None = None,
    land: str | None = None,
    model: str | None = None,
    effort: str | None = None,
    goal: str | None = None,
    failure_limit: str | None = None,
    max_runtime: str | None = None,
    max_cost_usd: str | None = None,
    dry_run: bool = False,
    json: bool = False,
) -> None:
    """Set fields ('' removes one), or with none, open the card in $EDITOR."""
    typed = {name: value for name, value in locals().items() if name in _FIELD_HELP}
    typed |= {"title": title, "review": review, "land": land, "body": read_body(body, body_file)}
    from hermit.actions.cards import cards

    def set_fields(draft: "Draft", card: str) -> "Entry":
        return cards.edit(draft, card, cards.read_fields(draft, typed))

    if any(value is not None for value in typed.values()):
        change_cards_and_print(id, set_fields, json, dry_run)
    elif dry_run:
        raise Refusal("an editor has no dry run; give a field, such as --priority")
    else:
        _edit_in_editor(id, json)


def _edit_in_editor(typed: str, json: bool) -> None:
    from hermit.actions.cards import editing, selection
    from hermit.actions.intake import intake

    with reading() as state:
        if selection.is_selection(state, typed):
            raise Refusal("the editor opens one card; for several, give a field, such as --tags")
        card_id, path = editing.file_of(state, typed)
    editing.open_in_editor(path)
    change_and_print(lambda draft: intake.take_card(draft, card_id), json)


@command()
def show(c: Context, id: str, json: bool = False) -> None:
    """Show a card with its log."""
    from hermit.store.local.shown_revisions import note_powers_shown
    from hermit.system.terminal import Terminal
    from hermit.views.card_view import card_json, card_lines
    from hermit.views.overview import Overview

    with reading() as state:
        entry = state.entry(id)
        note_powers_shown(state.home, entry)
        if json:
            print_json(card_json(state.board, entry))
        else:
            print_lines(card_lines(Overview(state), entry, Terminal.current()))


@command()
def why(c: Context, id: str, json: bool = False) -> None:
    """Say why a card is where it is, and the one command that helps."""
    from hermit.store.local.shown_revisions import note_powers_shown
    from hermit.system.terminal import Terminal
    from hermit.views.board_view import why_json
    from hermit.views.card_view import why_lines
    from hermit.views.overview import Overview

    with reading() as state:
        card_id = state.find(id)
        answer = Overview(state).why_in_full(card_id)
        if answer.powers:
            note_powers_shown(state.home, state.entry(card_id))
    if json:
        print_json(why_json(answer))
    else:
        print_lines(why_lines(answer, Terminal.current()))


@command()
def runs(c: Context, id: str, json: bool = False) -> None:
    """List a card's sessions, oldest first."""
    from hermit.system.terminal import Terminal
    from hermit.views.session_view import run_lines, session_json

    with reading() as state:
        entry = state.entry(id)
        sessions = state.sessions_of(entry)
    if json:
        print_json([session_json(session) for session in sessions])
    else:
        lines = run_lines(sessions, state.now, Terminal.current())
        print_lines(lines or [f"It {entry.why_no_session}."])


@command(id=SELECTION_HELP, status="The folder.", force=_FORCE_HELP)
def move(
    c: Context, id: str, status: str, force: bool = False, dry_run: bool = False, json: bool = False
) -> None:
    """Move a card to another folder."""
    from hermit.actions.cards import moves
    from hermit.model.cards.events import read_status

    change_cards_and_print(
        id,
        lambda draft, card: moves.move(draft, card, read_status(status), force=force),
        json,
        dry_run,
    )


@command(id=SELECTION_HELP, assignee="A profile, or `human`.")
def assign(c: Context, id: str, assignee: str, dry_run: bool = False, json: bool = False) -> None:
    """Give a card to a profile. A session that is running goes on."""
    from hermit.actions.cards import cards

    change_cards_and_print(
        id, lambda draft, card: cards.assign(draft, card, assignee), json, dry_run
    )


@command(id=SELECTION_HELP, parent="The card that must be done first.")
def link(c: Context, id: str, parent: str, dry_run: bool = False, json: bool = False) -> None:
    """Make a card wait for another."""
    from hermit.actions.cards import cards

    change_cards_and_print(id, lambda draft, card: cards.link(draft, card, parent), json, dry_run)


@command(id=SELECTION_HELP, parent="The card that it need not wait for.")
def unlink(c: Context, id: str, parent: str, dry_run: bool = False, json: bool = False) -> None:
    """Stop a card from waiting for another."""
    from hermit.actions.cards import cards

    change_cards_and_print(id, lambda draft, card: cards.unlink(draft, card, parent), json, dry_run)


@command(id=SELECTION_HELP, text="The comment.")
def comment(c: Context, id: str, text: str, dry_run: bool = False, json: bool = False) -> None:
    """Comment on a card. Its workers read it; it does not unblock."""
    from hermit.actions.cards import cards
    from hermit.actions.intake import intake

    change_cards_and_print(
        id,
        lambda draft, card: cards.comment(draft, intake.take_card(draft, card), text),
        json,
        dry_run,
    )


@command(id=SELECTION_HELP, reason="Why.")
def block(
    c: Context, id: str, reason: str | None = None, dry_run: bool = False, json: bool = False
) -> None:
    """Hold a card, and end its worker."""
    from hermit.actions.cards import moves

    change_cards_and_print(id, lambda draft, card: moves.block(draft, card, reason), json, dry_run)


@command(id=SELECTION_HELP, reply="Your answer to its question.", force=_FORCE_HELP)
def unblock(
    c: Context,
    id: str,
    reply: str | None = None,
    force: bool = False,
    dry_run: bool = False,
    json: bool = False,
) -> None:
    """Let a blocked card run again, with its counts (such as failures and attempts) reset."""
    from hermit.actions.cards import moves

    change_cards_and_print(
        id,
        lambda draft, card: moves.unblock(draft, card, reply, force=force),
        json,
        dry_run,
        is_reply=bool(reply),
    )


@command(id=SELECTION_HELP, summary="The result, which its children read.")
def complete(
    c: Context, id: str, summary: str | None = None, dry_run: bool = False, json: bool = False
) -> None:
    """Mark a card as done, by you."""
    from hermit.actions.cards import moves
    from hermit.model.cards.events import Status

    change_cards_and_print(
        id, lambda draft, card: moves.move(draft, card, Status.DONE, text=summary), json, dry_run
    )


@command(id=SELECTION_HELP)
def archive(c: Context, id: str, dry_run: bool = False, json: bool = False) -> None:
    """Archive a card. An unfinished one is cancelled, and its children keep waiting."""
    from hermit.actions.cards import moves
    from hermit.model.cards.events import Status

    change_cards_and_print(
        id, lambda draft, card: moves.move(draft, card, Status.ARCHIVED), json, dry_run
    )
