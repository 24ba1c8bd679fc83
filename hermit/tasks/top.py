"""Defines the commands that belong to no group: status, doctor, pause, resume and chat."""

import os
import sys

from invoke.context import Context
from invoke.exceptions import Exit

from hermit.model.text import one_line
from hermit.tasks.cli.command import changing, command, print_json, print_lines, reading


@command()
def status(c: Context, json: bool = False) -> None:
    """Show the watcher, what runs and what needs you, on one screen."""
    from hermit.system.terminal import Terminal
    from hermit.views.overview import Overview
    from hermit.views.status import status_json, status_lines

    with reading() as state:
        if json:
            print_json(status_json(Overview(state)))
        else:
            print_lines(status_lines(Overview(state), Terminal.current()))


@command(
    update_schemas="First write and commit this version's files in schemas/.",
    quick="Do not try the project's `copy`, `setup` and `verify`, which can take minutes.",
)
def doctor(
    c: Context, update_schemas: bool = False, quick: bool = False, json: bool = False
) -> None:
    """Check the home and the machine. Exits 1 if something keeps work from being done."""

    from hermit.channels import checking
    from hermit.packs import view as pack_view
    from hermit.reports.doctor.doctor import examine
    from hermit.setup.upgrade import schema_update
    from hermit.store.home import find_root
    from hermit.system.terminal import Terminal
    from hermit.views.findings import Level, finding_lines

    if update_schemas:
        changing(schema_update.update_schemas)
    root = find_root().resolve()
    in_session = bool(os.environ.get("HERMIT_SESSION"))
    more = {} if in_session else {"channels": checking.findings, "packs": pack_view.findings}
    findings = examine(root, None if quick or in_session else _print_progress, more)
    sound = all(finding.level is not Level.FAULT for finding in findings)
    if json:
        print_json(
            {"home": str(root), "ok": sound, "findings": [each._asdict() for each in findings]}
        )
    else:
        print_lines(finding_lines(root, findings, Terminal.current()))
    if not sound:
        raise Exit(code=1)


def _print_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(one_line(text), file=sys.stderr, flush=True)


@command(reason="Why, for the board and the history.", for_="End it by itself, after e.g. 2h.")
def pause(c: Context, reason: str | None = None, for_: str | None = None) -> None:
    """Start nothing more, and interrupt every worker but shell cards."""
    from hermit.actions import pauses
    from hermit.model.fields.time_format import format_duration, parse_duration
    from hermit.store.home import find_home

    committed = pauses.pause(find_home(), pauses.read_pause(reason, for_))
    note = "" if committed else " Git is busy, so the watcher commits this later."
    span = f" for {format_duration(parse_duration(for_))}" if for_ else ""
    print_lines([f"Paused{span}. `hermit resume` ends it.{note}"])
    with reading() as state:
        print_lines(_sync_reminder(state.board.other_dispatcher))


def _sync_reminder(dispatcher: str | None) -> list[str]:
    """Return a reminder to sync, if another clone is the one that starts work."""
    reminder = f"The clone on {dispatcher} starts the work, and learns of this only by a sync."
    return [reminder, "→ hermit board.sync"] if dispatcher else []


@command()
def resume(c: Context) -> None:
    """End your pause."""
    from hermit.actions import pauses
    from hermit.model.rules.why import paused

    lifted, board, now = changing(lambda draft: (pauses.resume(draft), draft.board, draft.now))
    lines = ["Resumed." if lifted else "You had not paused it."]
    if other := board.pause(now):
        why = paused(board, other[0], now)
        lines = [f"Still paused: {one_line(why.cause)}", f"→ {why.fix}"]
    print_lines(lines + _sync_reminder(board.other_dispatcher if lifted else None))


@command(message="Send this one message, and leave with its answer.")
def chat(c: Context, message: str | None = None) -> None:
    """Talk to the agent. It is the same conversation as on your phone, with the same commands."""
    from hermit.channels.chat.terminal import TerminalChat
    from hermit.tasks.chatting import converse

    with reading() as state:
        talk, name = TerminalChat(state), state.board.config.agent_name
    converse(talk, name, message)
