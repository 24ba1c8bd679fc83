"""Commands that show, check and maintain the board as a whole."""

from typing import TYPE_CHECKING

from invoke.context import Context
from invoke.exceptions import Exit

from hermit.model.errors import Refusal
from hermit.tasks.cli.command import command, print_json, print_lines, reading, whole_number

if TYPE_CHECKING:
    from hermit.store.git.history import LoggedCommit
    from hermit.store.scan.home_state import HomeState


@command(
    repeated=("status", "tag"),
    status="Only this folder. Can be repeated.",
    assignee="Only this profile's cards, or `human`.",
    project="Only this project's cards.",
    tag="Only cards with this tag. Can be repeated.",
    search="Only cards, also archived ones, with these words in their id, title, body or tags.",
    all="Include archived cards.",
    limit="How many cards each part shows; 0 shows all. JSON always has all.",
    watch="Keep it on the screen, up to date, until Ctrl-C.",
    at="The board as it was: '2h ago', 09:30, '2026-12-31 09:00', or a commit.",
)
def show(
    c: Context,
    status: list[str] | None = None,
    assignee: str | None = None,
    tag: list[str] | None = None,
    search: str | None = None,
    all: bool = False,
    limit: str = "10",
    watch: bool = False,
    at: str | None = None,
    project: str | None = None,
    json: bool = False,
) -> None:
    """Show the board."""
    from hermit.model.cards.events import read_status
    from hermit.system.terminal import Terminal
    from hermit.views.board_view import BoardText, CardFilter, board_json
    from hermit.views.overview import Overview

    most = whole_number("--limit", limit)
    selection = CardFilter(
        statuses=tuple(read_status(word) for typed in status or () for word in typed.split(",")),
        assignee=assignee,
        project=project,
        tags=tuple(tag or ()),
        search=search,
        archived=all,
    )
    if watch and (json or at is not None):
        raise Refusal("--watch draws the board as it is now; leave out --json and --at")

    def overview_of(state: "HomeState") -> Overview:
        if at is not None:
            from hermit.views.past import state_at

            state = state_at(state, at)
        if selection.covers_archived:
            state.cards.load(state.cards.ids)
        return Overview(state, past=at is not None)

    def draw(state: "HomeState") -> list[str]:
        return BoardText(overview_of(state), Terminal.current(), most).lines(selection)

    with reading() as state:
        if json:
            print_json(board_json(overview_of(state), selection))
        elif watch:
            from hermit.store.transaction.transaction import read_home
            from hermit.views import live_view

            live_view.watch(lambda: draw(read_home(state.index)))
        else:
            print_lines(draw(state))


@command()
def check(c: Context, json: bool = False) -> None:
    """List problems as path:line: message, and exit 1 if there are any."""
    import sys
    from dataclasses import asdict

    from hermit.model.text import one_line
    from hermit.store.yaml.schema_check import schema_mismatches
    from hermit.system.display import shown
    from hermit.views.overview import Overview

    with reading(cold=True) as state:
        state.cards.load(state.cards.ids)
        problems = Overview(state).problems()
        notes = schema_mismatches(state, skip={problem.path for problem in problems})
    for note in notes:
        print(f"note: {one_line(shown(str(note)), 2000)}", file=sys.stderr)
    if json:
        print_json([asdict(problem) for problem in problems])
    else:
        print_lines(one_line(str(problem), 2000) for problem in problems)
    if problems:
        raise Exit(code=1)


@command(
    card="Only this card's events. A deleted card needs its whole id.",
    limit="How many commits; 0 is all.",
    follow="Go on printing until Ctrl-C. With --json, one event a line.",
)
def tail(
    c: Context, card: str | None = None, limit: str = "20", follow: bool = False, json: bool = False
) -> None:
    """Show what has happened lately, oldest first."""
    from json import dumps

    from hermit.system.terminal import Terminal
    from hermit.views.tail import events_json, ids_of, new_commits, recent, tail_lines

    most = whole_number("--limit", limit) or None
    with reading() as state:
        ids = set() if card is None else ids_of(state, card)
    head, zone = state.snapshot.head.commit, state.board.config.zone

    def print_commits(commits: list["LoggedCommit"]) -> None:
        if not json:
            print_lines(tail_lines(commits, zone, Terminal.current()))
        elif follow:
            print_lines(map(dumps, events_json(commits)))
        else:
            print_json(events_json(commits))

    print_commits(recent(state.home, head, ids, most) if head else [])
    for commits in new_commits(state.home, head, ids) if follow else ():
        print_commits(commits)


@command(since="Count only the work since then: 7d, '2h ago', 2026-12-01.")
def stats(c: Context, since: str | None = None, json: bool = False) -> None:
    """Count cards, sessions, outcomes and cost."""
    from hermit.system.terminal import Terminal
    from hermit.views.past import read_moment
    from hermit.views.stats import stats_json, stats_lines

    with reading() as state:
        state.cards.load(state.cards.ids)
    board = state.board
    start = None if since is None else read_moment(since, state.now, board.config.zone)
    numbers = stats_json(board, state.now, start)
    if json:
        print_json(numbers)
    else:
        print_lines(stats_lines(board, numbers, start, Terminal.current()))


@command(
    card="Only this card, what it waits for, and what waits for it.",
    all="Include archived cards.",
    mermaid="Print a Mermaid flowchart.",
    dot="Print DOT, for Graphviz.",
)
def graph(
    c: Context,
    card: str | None = None,
    all: bool = False,
    mermaid: bool = False,
    dot: bool = False,
    json: bool = False,
) -> None:
    """Show which cards wait for which. Each card is listed under its parent."""
    from hermit.system.terminal import Terminal
    from hermit.views.graph_view import CardGraph

    if mermaid + dot + json > 1:
        raise Refusal("choose one of --mermaid, --dot and --json")
    with reading() as state:
        around = None if card is None else state.find(card)
        if all or around:
            state.cards.load(state.cards.ids)
    drawn = CardGraph(state.board, around, archived=all)
    if json:
        print_json(drawn.json())
    elif mermaid or dot:
        print_lines(drawn.mermaid() if mermaid else drawn.dot())
    else:
        print_lines(drawn.text(Terminal.current()))


@command(commit="One of your commits, from board.tail. Default: your last that is not undone.")
def undo(c: Context, commit: str | None = None, json: bool = False) -> None:
    """Undo a change of yours, by a new commit. This never starts work."""
    from dataclasses import asdict

    from hermit.actions.undo.undo import undo
    from hermit.store.home import find_home
    from hermit.system.terminal import Terminal
    from hermit.views.undo_view import undone_lines

    undone = undo(find_home(), commit)
    if json:
        print_json(asdict(undone))
    else:
        print_lines(undone_lines(undone, Terminal.current()))


@command(
    dry_run="Only say what would be removed.",
    keep_logs="How long to keep the session logs of finished cards. Default: the config's.",
)
def gc(c: Context, dry_run: bool = False, keep_logs: str | None = None, json: bool = False) -> None:
    """Clean up now: remove what finished cards have left behind, and pack the repository."""
    from dataclasses import asdict

    from hermit.actions.commands import require_operator
    from hermit.cleanup.run import clean_up
    from hermit.cleanup.view import cleanup_lines
    from hermit.model.errors import Unreadable
    from hermit.model.fields.time_format import parse_duration
    from hermit.store.home import find_home

    try:
        seconds = None if keep_logs is None else parse_duration(keep_logs)
    except Unreadable as error:
        raise Refusal(f"--keep-logs: {error}") from None
    require_operator()
    result = clean_up(find_home(), by_hand=True, keep_logs=seconds, dry_run=dry_run)
    if json:
        print_json(asdict(result))
    else:
        print_lines(cleanup_lines(result))
