"""Commands that list, show and check the home's topic pages and raw notes."""

import sys
from dataclasses import asdict

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.model.text import counted, one_line
from hermit.tasks.cli.command import command, print_json, print_lines, reading


@command("list", tag="Only pages with this tag.", all="Include archived notes.")
def list_pages(c: Context, tag: str | None = None, all: bool = False, json: bool = False) -> None:
    """List the topic pages, then the raw notes."""
    from hermit.knowledge import view
    from hermit.model.knowledge.page import PageFolder
    from hermit.store.pages import IN_USE, problems_in_pages, read_pages
    from hermit.system.terminal import Terminal

    with reading() as state:
        pages = read_pages(state, PageFolder if all else IN_USE)
        remarks = [*map(str, problems_in_pages(state)), view.size_warning(state, pages)]
    shown = [page for page in view.in_order(pages) if not tag or tag.lower() in page.tags]
    if json:
        print_json([view.page_json(page) for page in shown])
    else:
        print_lines(view.page_table(shown, state.board.config.zone, Terminal.current()))
    for remark in filter(None, remarks):
        print(f"warning: {one_line(remark)}", file=sys.stderr)


@command(name="The page's name, or any unambiguous part of it.")
def show(c: Context, name: str, json: bool = False) -> None:
    """Show a page."""
    from hermit.knowledge import view
    from hermit.system.terminal import Terminal

    with reading() as state:
        page = view.find_page(state, name)
    if json:
        print_json(view.page_json(page) | {"body": view.body_of(state, page)})
    else:
        terminal = Terminal.current()
        heading = terminal.paint(one_line(page.path), "dim")
        print_lines([heading, *terminal.block(view.text_of(state, page), "")])


@command()
def lint(c: Context, json: bool = False) -> None:
    """Check the pages. It fails if one cannot be read, and not for a warning."""
    from hermit.knowledge import view

    with reading() as state:
        problems, warnings = view.problems_of(state), list(view.warnings_of(state))
    if json:
        print_json({"problems": [asdict(each) for each in problems], "warnings": warnings})
    else:
        lines = [*map(str, problems), *(f"warning: {each}" for each in warnings)]
        print_lines(map(one_line, lines or ["The pages are in order."]))
    if problems:
        raise Refusal(f"{counted(len(problems), 'file')} cannot be read; each has its fix above")
