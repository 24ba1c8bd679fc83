"""The board as a whole."""

from invoke.context import Context
from invoke.exceptions import Exit

from hermit.tasks.command import command, print_json, print_lines, reading, whole_number


@command(
    repeated=("status", "tag"),
    status="Only this folder. Can be repeated.",
    assignee="Only this profile's cards, or `human`.",
    tag="Only cards with this tag. Can be repeated.",
    search="Only cards with this in their id, title or body.",
    all="Include archived cards.",
    limit="How many cards each part shows; 0 shows all. JSON always has all.",
)
def show(
    c: Context,
    status: list[str] | None = None,
    assignee: str | None = None,
    tag: list[str] | None = None,
    search: str | None = None,
    all: bool = False,
    limit: str = "10",
    json: bool = False,
) -> None:
    """Show the board."""
    from hermit.model.events import read_status
    from hermit.reports.board_view import BoardText, Selection, board_json
    from hermit.reports.overview import Overview
    from hermit.reports.terminal import Terminal

    most = whole_number("--limit", limit)
    selection = Selection(
        statuses=tuple(read_status(word) for typed in status or () for word in typed.split(",")),
        assignee=assignee,
        tags=tuple(tag or ()),
        search=search,
        archived=all,
    )
    with reading() as survey:
        if selection.covers_archived:
            survey.cards.load(survey.cards.ids)
        overview = Overview(survey)
        if json:
            print_json(board_json(overview, selection))
        else:
            print_lines(BoardText(overview, Terminal.current(), most).lines(selection))


@command()
def check(c: Context, json: bool = False) -> None:
    """List problems as path:line: message, and exit 1 if there are any."""
    from dataclasses import asdict

    from hermit.model.text import one_line
    from hermit.reports.overview import Overview

    with reading(cold=True) as survey:
        survey.cards.load(survey.cards.ids)
        problems = Overview(survey).problems()
    if json:
        print_json([asdict(problem) for problem in problems])
    else:
        print_lines(one_line(str(problem), 2000) for problem in problems)
    if problems:
        raise Exit(code=1)
