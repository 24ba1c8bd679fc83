"""Lists the commands that are offered as MCP tools, and derives each tool from its command.

A tool has no code of its own, so it cannot behave differently from its command.
"""

import inspect
import json
import sys
from typing import Any, NamedTuple

from invoke.context import Context
from invoke.exceptions import Exit

from hermit.model.errors import Refusal, did_you_mean
from hermit.model.fields.field_types import Json
from hermit.tasks import namespace
from hermit.tasks.cli.body_input import STANDARD_INPUT

_READS = """
    status recall board.show board.check board.graph board.stats board.tail
    card.show card.why card.runs card.log card.diff session.list session.show
    project.list profile.list profile.show routine.list routine.next watch.list watcher.status
    proposal.list proposal.show proposal.stopped knowledge.list knowledge.show knowledge.lint
    report.brief report.weekly report.health report.evolution
    cost.show cost.reflect budget.show config.get config.list pack.list
    flow.list flow.show flow.runs reminder.list
"""
_CHANGES = """
    hatch doctor pause resume board.undo watcher.start watcher.stop home.list channel.outbox
    card.add card.edit card.move card.assign card.link card.unlink card.comment card.attach
    card.block card.unblock card.complete card.approve card.reject card.archive card.land
    card.specify card.decompose card.swarm card.reply session.kill profile.resume budget.extend
    routine.add routine.run routine.enable routine.disable routine.remove
    watch.add watch.enable watch.disable watch.remove config.set config.unset
    proposal.accept proposal.defer proposal.dismiss proposal.revert project.add
    flow.run flow.cancel flow.save reminder.add reminder.remove
"""
# Flags that a client cannot choose, since the other value needs a terminal or never returns.
# A client gives a body as text, and reads files under its own rules, so it has no `body_file`.
_FIXED = {
    "json": True,
    "yes": True,
    "watch": False,
    "follow": False,
    "advanced": False,
    "body_file": None,
}
_FORMATS = ("mermaid", "dot")  # each in place of JSON
_HOME = "The home's folder. Default: HERMIT_HOME, else the one that the client was started in."


class McpTool(NamedTuple):
    """One command as an MCP tool, with a description and schema taken from the command."""

    command: str
    only_reads: bool

    @property
    def name(self) -> str:
        return self.command.replace(".", "_")

    @property
    def description(self) -> str:
        return inspect.getdoc(namespace[self.command].body) or ""

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        _, *rest = inspect.signature(namespace[self.command].body).parameters.values()
        return {each.name: each for each in rest}

    @property
    def schema(self) -> Json:
        help = namespace[self.command].meanings
        offered = {n: each for n, each in self.parameters.items() if n not in _FIXED}
        properties = {
            name.rstrip("_"): _type_of(each) | {"description": help.get(name, "")}
            for name, each in offered.items()
        }
        return {
            "type": "object",
            "properties": properties | {"home": {"type": "string", "description": _HOME}},
            "required": [name for name, each in offered.items() if each.default is each.empty],
            "additionalProperties": False,
        }

    def values(self, given: Json) -> Json:
        """Check a client's arguments, and return them as a command line would have given them."""
        schema = self.schema
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() - schema["properties"].keys():
            raise Refusal(f"there is no argument {name}{did_you_mean(name, schema['properties'])}")
        for name in set(schema["required"]) - given.keys():
            raise Refusal(f"{self.name} needs `{name}`")
        if "body_file" in self.parameters and given.get("body") == STANDARD_INPUT:
            raise Refusal("a tool has no standard input to read; give the text itself as `body`")
        values: Json = {}
        for name, parameter in self.parameters.items():
            if name in _FIXED:
                values[name] = _FIXED[name]
            elif (typed := name.rstrip("_")) in given:
                values[name] = _read(typed, _type_of(parameter)["type"], given[typed])
            elif _type_of(parameter)["type"] == "array":
                values[name] = []
        if any(values.get(each) for each in _FORMATS):
            values["json"] = False
        if self.command == "hatch" and "home" in given:
            values.setdefault("path", str(given["home"]))
        return values


def _type_of(parameter: inspect.Parameter) -> Json:
    if parameter.annotation is bool:
        return {"type": "boolean"}
    if "list" in str(parameter.annotation):
        return {"type": "array", "items": {"type": "string"}}
    return {"type": "string"}


def _read(name: str, kind: str, value: Any) -> Any:
    if kind == "array":
        return [
            _read(name, "string", each) for each in (value if isinstance(value, list) else [value])
        ]
    if isinstance(value, list | dict) or (kind == "boolean" and not isinstance(value, bool)):
        raise Refusal(f"`{name}` must be a {kind}")
    return value if kind == "boolean" or isinstance(value, str) else json.dumps(value)


TOOLS = {
    tool.name: tool
    for commands, only_reads in ((_READS, True), (_CHANGES, False))
    for tool in (McpTool(command, only_reads) for command in commands.split())
}


def main() -> None:
    """Run one command. Its values come as JSON, so that none can be taken for a flag."""
    call = json.load(sys.stdin.buffer)
    try:
        namespace[call["command"]].body(Context(), **call["values"])
    except Exit as exit:
        print(exit.message or "", file=sys.stderr)
        sys.exit(exit.code)
