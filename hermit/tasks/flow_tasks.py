"""Makes a command of each of the home's flows, with a flag for each of its parameters.

This reads only the flows' files. The command itself starts the version that is in force.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from invoke.collection import Collection
from invoke.context import Context
from invoke.parser.argument import Argument

from hermit.model.errors import Refusal
from hermit.model.flows.flow import Flow, fault_in_name
from hermit.store.home import find_home, find_root
from hermit.store.layout import FLOWS, FileRole, classify_path
from hermit.tasks.cli.command import Command, command
from hermit.tasks.flow import START_HELP, start_and_print

_SWITCHES = {"force": START_HELP["force"], "dry_run": START_HELP["dry_run"], "json": "Print JSON."}
_UNREADABLE = "Its file has a problem, which `hermit board.check` names."


class _FlowCommand(Command):
    """A flow's command. Its flags do not come from a signature, so `from` can be a parameter."""

    def __init__(self, name: str, about: str, params: dict[str, str]) -> None:
        def start(c: Context, **values: Any) -> None:
            given = {key: values[key] for key in params if values[key] is not None}
            project = None if "project" in params else values["project"]
            start_and_print(name, given, project, *(values[key] for key in _SWITCHES))

        start.__doc__ = about
        self._takes_value = params | {"project": params.get("project", START_HELP["project"])}
        super().__init__(command()(start).body, {}, name=name, positional=[])

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        def argument(name: str, meaning: str, **options: Any) -> Argument:
            alias = name if "_" in name else None
            return Argument(name.replace("_", "-"), attr_name=alias, help=meaning, **options)

        switches = (argument(*each, kind=bool, default=False) for each in _SWITCHES.items())
        return [*(argument(*each) for each in self._takes_value.items()), *switches]


def add_to(group: Collection, words: Sequence[str]) -> None:
    """Add the home's flows to the group `flow`: the one that the words name, or else all."""
    with suppress(Refusal, OSError):
        found = (f"{FLOWS}/{each.name}" for each in (find_root() / FLOWS).iterdir())
        paths = {classify_path(p).name: p for p in found if classify_path(p).role is FileRole.FLOW}
        named = {name for name in paths if f"flow.{name}" in words}
        wanted = {name: paths[name] for name in sorted(named or paths) if not fault_in_name(name)}
        for name, flow in _read(wanted).items() if wanted else ():
            group.add_task(_command_for(name, flow, words), name)


def _read(paths: dict[str, str]) -> dict[str, Flow | None]:
    """Return each flow, or None if it cannot be read. The index's cache spares the parsing."""
    from hermit.store.scan.files import Raced
    from hermit.store.scan.index import Index

    flows: dict[str, Flow | None] = dict.fromkeys(paths)
    with Index(find_home()) as index:
        for name, path in paths.items():
            with suppress(Raced):
                file = index.scanner.read_file(path)
                reading = index.read(Flow, file, None) if file else None
                flows[name] = reading if isinstance(reading, Flow) else None
    return flows


def _command_for(name: str, flow: Flow | None, words: Sequence[str]) -> Command:
    if flow:
        params = {
            key: f"{each.help.strip().rstrip('.')}. ".removeprefix(". ")
            + ("Required." if each.is_required else f"Default: {each.default or 'empty'}.")
            for key, each in flow.params.items()
        }
        return _FlowCommand(name, flow.description.strip() or f"Start the flow {name}.", params)
    # It takes any flag, so that the user hears of the file's problem and not of a flag.
    flags = (m[1].replace("-", "_") for word in words if (m := re.match(r"--([a-z][\w-]*)", word)))
    return _FlowCommand(name, _UNREADABLE, {each: "" for each in flags if each not in _SWITCHES})
