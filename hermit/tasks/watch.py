"""Commands for watches, which turn changes outside the board into notices or cards."""

from typing import TYPE_CHECKING

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.tasks.cli.card_output import change_and_print
from hermit.tasks.cli.command import (
    changing,
    command,
    named_values,
    print_json,
    print_lines,
    reading,
)

if TYPE_CHECKING:
    from hermit.store.transaction.draft import Draft

_NAME_HELP = "The watch's name."
_FIELD_HELP = {
    "stream": "A command that runs on. Each line that it prints is a change.",
    "poll": "Or a command whose output is compared with its last.",
    "path": "Or a file, a folder or a glob. It need not exist yet.",
    "every": "How often to poll, e.g. 5m.",
    "match": "Only lines with this regular expression count.",
    "makes": "`notice` or `card`. Default: `notice`, or `card` with --body or --run.",
    "title": "The title of its notices or cards. Default: its name.",
    "body": "What its cards are to do.",
    "run": "A shell command, which makes them shell cards.",
    "assignee": "A profile for its cards. With plain words, the profile that drafts it.",
    "workspace": "`scratch`, `worktree`, or a directory.",
    "flow": "Start this flow for a change.",
    "debounce": "Report changes together after this much quiet. Default: 5s.",
    "dedupe": "Do not report a stream's line again for this long. Default: 1h.",
    "max_per_hour": "How many notices or cards. Default: 6.",
}


def _print_watch(name: str, json: bool) -> None:
    from hermit.system.terminal import Terminal
    from hermit.views.not_running import not_running_lines
    from hermit.watches.view import lines_of, watch_json

    with reading() as state:
        saved, terminal = state.watches[name], Terminal.current()
        if json:
            print_json(watch_json(state, saved))
        else:
            print_lines([*lines_of(state, saved, terminal), *not_running_lines(state, terminal)])


@command(
    repeated=("param",),
    param="A parameter of its flow, as NAME=VALUE. Can be repeated.",
    name="Its name. Or say in plain words what to watch, for a draft.",
    **_FIELD_HELP,
)
def add(
    c: Context,
    name: str,
    stream: str | None = None,
    poll: str | None = None,
    path: str | None = None,
    every: str | None = None,
    match: str | None = None,
    makes: str | None = None,
    title: str | None = None,
    body: str | None = None,
    run: str | None = None,
    assignee: str | None = None,
    workspace: str | None = None,
    flow: str | None = None,
    param: list[str] | None = None,
    debounce: str | None = None,
    dedupe: str | None = None,
    max_per_hour: str | None = None,
    json: bool = False,
) -> None:
    """Add a watch, or have an agent draft one for you to approve."""
    typed = {key: text for key, text in locals().items() if key in _FIELD_HELP and text is not None}
    from hermit.watches.drafts import ask_for_watch

    if len(name.split()) < 2 or typed.keys() & {"stream", "poll", "path"}:
        _add_as_typed(name, typed, named_values("--param", param), json)
    elif others := sorted(typed.keys() - {"assignee"}):
        flag = others[0].replace("_", "-")
        raise Refusal(f"--{flag} does not go with plain words; say that in the words too")
    else:
        change_and_print(lambda draft: ask_for_watch(draft, name, assignee), json)


def _add_as_typed(name: str, typed: dict[str, str], params: dict[str, str], json: bool) -> None:
    import os
    from dataclasses import replace

    from hermit.actions import named_files
    from hermit.actions.commands import require_operator
    from hermit.model.schedules.watch import Watch
    from hermit.routines.probe import directory_for
    from hermit.store.layout import WATCHES, classify_path
    from hermit.store.yaml.reading import read_argument

    require_operator()
    if not typed.keys() & {"stream", "poll", "path"}:
        raise Refusal("say what to watch: give --stream, --poll or --path, or a sentence in quotes")
    if typed.keys() & {"body", "run"} and "flow" not in typed:
        typed.setdefault("makes", "card")
    fields = {key: read_argument(Watch, key, text, None) for key, text in typed.items()}

    def work(draft: "Draft") -> str:
        watch = Watch(**fields, params=params)
        if watch.flow and (fault := draft.state.fault_in_flow(watch)):
            raise Refusal(fault)
        start = directory_for(draft.board, watch.card(name))
        is_typed_elsewhere = os.getcwd() != start and not watch.workspace
        if watch.path and is_typed_elsewhere and not watch.path.startswith("~"):
            # On a command line, a relative path starts where it is typed.
            watch = replace(watch, path=os.path.abspath(watch.path))
        return named_files.add(draft, WATCHES, name, watch)

    _print_watch(classify_path(changing(work)).name, json)


@command("list")
def list_watches(c: Context, json: bool = False) -> None:
    """List the watches, each with what it holds back and whether it is failing."""
    from hermit.system.terminal import Terminal
    from hermit.watches.view import watch_json, watch_lines

    with reading() as state:
        if json:
            print_json([watch_json(state, saved) for saved in state.watches.values()])
        else:
            print_lines(watch_lines(state, Terminal.current()))


def _switch(name: str, enabled: bool, json: bool) -> None:
    from hermit.actions.named_files import switch

    found = changing(lambda draft: switch(draft, draft.state.watches, name, "watch", enabled))
    _print_watch(found, json)


@command(name=_NAME_HELP)
def enable(c: Context, name: str, json: bool = False) -> None:
    """Start a watch. For a draft, this is your approval."""
    _switch(name, True, json)


@command(name=_NAME_HELP)
def disable(c: Context, name: str, json: bool = False) -> None:
    """Stop a watch, and keep its file. A card that it has made goes on."""
    _switch(name, False, json)


@command(name=_NAME_HELP)
def remove(c: Context, name: str, json: bool = False) -> None:
    """Delete a watch's file. Its cards stay, and git keeps the file."""
    from hermit.actions import named_files

    saved = changing(lambda draft: named_files.remove(draft, draft.state.watches, name, "watch"))
    if json:
        print_json({"name": saved.name, "path": saved.file.path, "file": saved.file.path})
    else:
        print_lines([f"removed {saved.file.path}"])
