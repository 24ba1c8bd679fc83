"""The commands that belong to no group."""

import os
import sys
from pathlib import Path

from invoke.context import Context
from invoke.exceptions import Exit

from hermit.model.errors import Refusal
from hermit.model.text import one_line
from hermit.tasks.command import changing, command, print_json, print_lines, reading


@command(
    path="The folder. In an existing project the home is made in .hermit/.",
    yes="Ask nothing, and take the suggested settings. This never installs or starts the watcher.",
    here="Share the project's repository, instead of making one.",
)
def hatch(c: Context, path: str = ".", yes: bool = False, here: bool = False) -> None:
    """Make a home."""
    from hermit.actions import hatch, starter
    from hermit.actions.suggestions import suggest
    from hermit.reports.hatch_view import project_lines, suggestion_lines
    from hermit.store.home import home_in

    if existing := home_in(Path(path).expanduser()):
        print_lines([f"{existing.resolve()} is already a home. Nothing was changed."])
        return
    site = hatch.choose_site(Path(path), here=here)
    if not yes and not _agrees(f"Make a home in {site.root}?"):
        raise Refusal("nothing was made; add --yes to make the home without being asked")
    suggestion, accepted = suggest(site.project) if site.project else None, True
    if suggestion and not suggestion.is_empty and not yes:
        print_lines([f"Its project is {site.project}", *suggestion_lines(suggestion)])
        accepted = _agrees("Use these?")
    home = hatch.hatch(site, suggestion, accepted=accepted)
    lines = [f"Made a home in {home.root}", *project_lines(site, suggestion, accepted=accepted)]
    if hatch.lacks_tasks(site):
        lines += [
            "",
            "To use it through invoke, add this to the end of your tasks.py:",
            f"  {starter.TASKS_LINE}",
        ]
    lines += [
        "",
        f"Next, in {site.folder}:",
        *(["  hermit doctor"] if suggestion else []),
        '  hermit card.add "Say hello" --run "echo hello"',
        "  hermit watcher.start      # or watcher.install, to keep it running",
        "  hermit board.show",
    ]
    print_lines(lines)


def _agrees(question: str) -> bool:
    try:
        return sys.stdin.isatty() and input(f"{question} [Y/n] ").strip().lower() in (
            "",
            "y",
            "yes",
        )
    except EOFError:
        return False


@command()
def status(c: Context, json: bool = False) -> None:
    """Show the home on one screen: its watcher, what runs, and what needs you."""
    from hermit.reports.overview import Overview
    from hermit.reports.status import status_json, status_lines
    from hermit.reports.terminal import Terminal

    with reading() as survey:
        if json:
            print_json(status_json(Overview(survey)))
        else:
            print_lines(status_lines(Overview(survey), Terminal.current()))


@command(
    update_schemas="First write and commit this version's files in schemas/.",
    quick="Do not try the project's `copy`, `setup` and `verify`, which can take minutes.",
)
def doctor(
    c: Context, update_schemas: bool = False, quick: bool = False, json: bool = False
) -> None:
    """Check the home and the machine. Exits 1 if something keeps work from being done."""
    from dataclasses import asdict

    from hermit.actions import schema_update
    from hermit.reports.doctor import examine
    from hermit.reports.findings import Level, finding_lines
    from hermit.reports.terminal import Terminal
    from hermit.store.home import find_root

    if update_schemas:
        changing(schema_update.update_schemas)
    root = find_root().resolve()
    in_session = bool(os.environ.get("HERMIT_SESSION"))
    findings = examine(root, None if quick or in_session else _tell_terminal)
    sound = all(finding.level is not Level.FAULT for finding in findings)
    if json:
        print_json({"home": str(root), "ok": sound, "findings": list(map(asdict, findings))})
    else:
        print_lines(finding_lines(root, findings, Terminal.current()))
    if not sound:
        raise Exit(code=1)


def _tell_terminal(text: str) -> None:
    if sys.stderr.isatty():
        print(one_line(text), file=sys.stderr, flush=True)


@command(reason="Why, for the board and the history.", for_="End it by itself, after e.g. 2h.")
def pause(c: Context, reason: str | None = None, for_: str | None = None) -> None:
    """Start nothing more, and interrupt every worker but shell cards."""
    from hermit.actions import pauses
    from hermit.store.home import find_home

    committed = pauses.pause(find_home(), pauses.read_pause(reason, for_))
    note = "" if committed else " Git is busy, so the watcher commits this later."
    print_lines([f"Paused. `hermit resume` ends it.{note}"])


@command()
def resume(c: Context) -> None:
    """End your pause."""
    from hermit.actions import pauses
    from hermit.model.why import paused

    lifted, board, now = changing(lambda draft: (pauses.resume(draft), draft.board, draft.now))
    lines = ["Resumed." if lifted else "You had not paused it."]
    if other := board.pause(now):
        why = paused(board, other[0], now)
        lines = [f"Still paused: {one_line(why.cause)}", f"→ {why.fix}"]
    print_lines(lines)
