"""Defines `hermit board.export`, which exports the board for use elsewhere."""

import sys
from os.path import expanduser
from pathlib import Path

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.store.extras import require_extra
from hermit.tasks.cli.command import command, print_json, print_lines, reading


@command(
    json="Print every card with its log and sessions. With --html or --publish, print the result.",
    csv="Print a row for every card, for a spreadsheet.",
    html="Write the dashboard, proposals, weekly review and topic pages to this folder.",
    publish="Send them all to the config's `artifacts.backend` now.",
)
def export(
    c: Context,
    html: str | None = None,
    publish: bool = False,
    json: bool = False,
    csv: bool = False,
) -> None:
    """Export the board as JSON or CSV, or as self-contained HTML pages."""
    if bool(html) + publish + csv > 1 or (csv and json) or not (html or publish or csv or json):
        raise Refusal("say where to: give one of --json, --csv, --html DIR and --publish")
    if html or publish:
        _export_pages(html, json)
    else:
        _print_board(json)


def _print_board(json: bool) -> None:
    from hermit.views.export import board_as_csv, board_as_json

    with reading(cold=True) as state:
        if json:
            print_json(board_as_json(state))
        else:
            # Write bytes: the CSV is UTF-8 whatever the terminal is, and has its own line ends.
            sys.stdout.buffer.write(board_as_csv(state).encode(errors="replace"))


def _export_pages(html: str | None, json: bool) -> None:
    from hermit.actions.commands import require_operator

    require_operator()
    require_extra("web")
    done, failures = _write(Path(expanduser(html)).absolute()) if html else _publish()
    if json:
        print_json({"pages": done, "failures": failures})
    else:
        print_lines(done)
    if failures:
        raise Refusal("; ".join(failures))


def _write(folder: Path) -> tuple[list[str], list[str]]:
    from hermit.web.published.backends import write_page
    from hermit.web.published.pages import Failed, Rendered, render_pages

    with reading() as state:
        pages = render_pages(state, lambda name: True)
    files = [write_page(state.home, folder, each) for each in pages if isinstance(each, Rendered)]
    return list(map(str, files)), [each.cause for each in pages if isinstance(each, Failed)]


def _publish() -> tuple[list[str], list[str]]:
    from hermit.web.published.sending import publish

    with reading() as state:
        return publish(state, again=True)
