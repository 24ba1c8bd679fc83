"""Commands for routines, which create cards or send reports on a schedule."""

from typing import TYPE_CHECKING

from invoke.context import Context

from hermit.model.errors import Refusal, Unreadable
from hermit.tasks.cli.body_input import BODY_FILE_HELP, read_body
from hermit.tasks.cli.card_output import change_and_print
from hermit.tasks.cli.command import (
    changing,
    command,
    named_values,
    print_json,
    print_lines,
    reading,
    whole_number,
)

if TYPE_CHECKING:
    from hermit.model.schedules.routine import Chore
    from hermit.store.transaction.draft import Draft

_NAME_HELP = "The routine's name."
_MOST_TIMES = 10_000
_FIELD_HELP = {
    "schedule": "When, as cron has it, e.g. '0 9 * * mon-fri'.",
    "every": "Or how often, e.g. 2h.",
    "title": "The title of its cards. Default: its name.",
    "body": "What its cards are to do.",
    "run": "A shell command, which makes them shell cards.",
    "flow": "Start this flow, instead of making one card.",
    "skills": "Skills for the agent to use, with commas between them.",
    "assignee": "A profile.",
    "model": "The model, instead of the profile's.",
    "effort": "How much the model thinks: low, medium, high, xhigh or max.",
    "project": "The project that its cards work on.",
    "workspace": "`scratch`, `worktree`, or a directory.",
    "verify": "A command that must pass before a card is done.",
    "expect": "A file that must change for a run to count.",
    "sources": "Files that the work is made from, with commas between them, e.g. 'src/**'.",
    "targets": "Files that it leaves. It runs again only if one of these or a source changes.",
    "precheck": "A command: exit 0 makes the card, and exit 1 does not.",
    "late": "How late a slot may still fire.",
    "report": "Send this report, and make no card: status, cost, brief, weekly, health, evolution "
    "or doctor.",
}


def _print_routine(name: str, json: bool) -> None:
    from hermit.reports.routine_view import lines_of, routine_json
    from hermit.system.terminal import Terminal
    from hermit.views.not_running import not_running_lines

    with reading() as state:
        saved = state.routines[name]
        if json:
            print_json(routine_json(state, saved))
        else:
            terminal = Terminal.current()
            print_lines([*lines_of(state, saved, terminal), *not_running_lines(state, terminal)])


@command(
    repeated=("param",),
    name=_NAME_HELP,
    param="A parameter of its flow, as NAME=VALUE. Can be repeated.",
    batch="Share a card with like routines due together.",
    body_file=BODY_FILE_HELP,
    **_FIELD_HELP,
)
def add(
    c: Context,
    name: str,
    schedule: str | None = None,
    every: str | None = None,
    title: str | None = None,
    body: str | None = None,
    body_file: str | None = None,
    run: str | None = None,
    flow: str | None = None,
    param: list[str] | None = None,
    skills: str | None = None,
    assignee: str | None = None,
    model: str | None = None,
    effort: str | None = None,
    project: str | None = None,
    workspace: str | None = None,
    verify: str | None = None,
    sources: str | None = None,
    targets: str | None = None,
    expect: str | None = None,
    precheck: str | None = None,
    late: str | None = None,
    report: str | None = None,
    batch: bool = False,
    json: bool = False,
) -> None:
    """Add a routine."""
    body = read_body(body, body_file)
    typed = {key: text for key, text in locals().items() if key in _FIELD_HELP and text is not None}
    from hermit.actions import named_files
    from hermit.actions.cards.unused_command import refuse_unused_command
    from hermit.model.schedules.routine import Routine
    from hermit.store.layout import ROUTINES, classify_path
    from hermit.store.yaml.reading import read_argument

    fields = {key: read_argument(Routine, key, text, None) for key, text in typed.items()}
    routine = Routine(**fields, batch=batch, params=named_values("--param", param))

    def work(draft: "Draft") -> str:
        refuse_unused_command(draft.board, routine)
        if routine.flow and (fault := draft.state.fault_in_flow(routine)):
            raise Refusal(fault)
        return named_files.add(draft, ROUTINES, name, routine)

    _print_routine(classify_path(changing(work)).name, json)


@command("list")
def list_routines(c: Context, json: bool = False) -> None:
    """List the routines, each with its next slot and its last ones."""
    from hermit.reports.routine_view import routine_json, routine_lines
    from hermit.system.terminal import Terminal

    with reading() as state:
        if json:
            print_json([routine_json(state, saved) for saved in state.routines.values()])
        else:
            print_lines(routine_lines(state, Terminal.current()))


@command("next", name=_NAME_HELP, after="From this time. Default: now.", count="How many.")
def next_slots(
    c: Context, name: str, after: str | None = None, count: str = "5", json: bool = False
) -> None:
    """Say when a routine runs next."""
    from hermit.actions.named_files import find
    from hermit.model.fields.time_format import parse_time
    from hermit.reports.routine_view import next_times

    if (wanted := whole_number("--count", count)) > _MOST_TIMES:
        raise Refusal(f"--count can be {_MOST_TIMES:,} at most")
    with reading() as state:
        saved, _ = find(state, state.routines, name, "routine")
        try:
            start = parse_time(after, state.board.config.zone) if after else state.now
            times = next_times(state, saved, start, wanted)
        except Unreadable as error:
            raise Refusal(f"--after: {error}") from None
        except (OverflowError, ValueError):
            raise Refusal("that runs past the year 9999; ask for fewer") from None
    if json:
        print_json([each.isoformat() for each in times])
    else:
        print_lines(f"{each:%a %Y-%m-%d %H:%M:%S %z}" for each in times)


@command(
    name=_NAME_HELP,
    force="Make the card without asking its precheck, and run it even if it is up to date.",
)
def run(c: Context, name: str, force: bool = False, json: bool = False) -> None:
    """Make a routine's card now. Its schedule goes on as before."""
    from hermit.actions.commands import require_operator
    from hermit.actions.named_files import find
    from hermit.reports.summaries.computed import report_text
    from hermit.routines.cards import DueRoutine, prechecked, run_now

    require_operator()
    with reading() as state:
        saved, routine = find(state, state.routines, name, "routine")
        text = report_text(state, routine.report) if routine.report else None
    if routine.chore:
        _do_chore(routine.chore, json)
    elif text is None:
        job = DueRoutine(saved.name, routine, force=force)
        job = job if force else prechecked(state, job)
        change_and_print(lambda draft: run_now(draft, job), json)
    elif json:
        print_json({"report": text})
    else:
        print_lines([text])


def _do_chore(chore: "Chore", json: bool) -> None:
    from hermit.actions.commands import transact_in
    from hermit.reports.chores import CHORES

    with reading() as state:
        if obstacle := CHORES[chore].obstacle(state):
            raise Refusal(obstacle)
        card_id = CHORES[chore].start(state, transact_in(state.home))
    if json:
        print_json({"id": card_id})
    else:
        print_lines(
            [f"{card_id} is on the board" if card_id else "Nothing is due, so no card is made."]
        )


def _switch(name: str, enabled: bool, json: bool) -> None:
    from hermit.actions.named_files import switch

    found = changing(lambda draft: switch(draft, draft.state.routines, name, "routine", enabled))
    _print_routine(found, json)


@command(name=_NAME_HELP)
def enable(c: Context, name: str, json: bool = False) -> None:
    """Let a routine run, from its next slot on."""
    _switch(name, True, json)


@command(name=_NAME_HELP)
def disable(c: Context, name: str, json: bool = False) -> None:
    """Keep a routine from running. A card that it has made goes on."""
    _switch(name, False, json)


@command(name=_NAME_HELP)
def remove(c: Context, name: str, json: bool = False) -> None:
    """Delete a routine's file. Its cards stay, and git keeps the file."""
    from hermit.actions import named_files

    saved = changing(lambda draft: named_files.remove(draft, draft.state.routines, name, "routine"))
    if json:
        print_json({"name": saved.name, "path": saved.file.path, "file": saved.file.path})
    else:
        print_lines([f"removed {saved.file.path}"])
