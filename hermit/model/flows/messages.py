"""Reads and writes the chat message that starts a flow, such as `flow release version=2.4`.

No shell reads it. Only the quotes around a value mean anything, and the rest stays as it is typed.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.model.flows.flow import Flow
from hermit.model.text import one_line

# A phone's keyboard turns `--` into a long dash, and straight quotes into curly ones.
_SWITCH = r"(?:--|[\u2013\u2014])?(force|dry-run)(?!\S)"
_QUOTED = (
    r'"((?:[^"]|"")*+)"',
    r"'(.*?)'",
    r"[\u201c\u201d\u201e](.*?)[\u201c\u201d]",
    r"[\u2018\u2019](.*?)\u2019",
)
_BARE = r"((?![\"'\u2018\u2019\u201c\u201d\u201e])\S*)"
_PAIR = rf"([\w-]+)=(?:{'|'.join([*_QUOTED, _BARE])})(?!\S)"
_WORD = re.compile(rf"(?:{_SWITCH}|{_PAIR})\s*", re.DOTALL | re.IGNORECASE)
# What follows a flow's name. Anything else makes the message a sentence, which is for the agent.
AFTER_NAME = r"(?:\s+((?:[\w-]+=|--|[\u2013\u2014]\w|(?:force|dry-run)\b).*))?"


class StartOptions(NamedTuple):
    """What a message gives after the flow's name."""

    params: dict[str, str]
    force: bool
    dry_run: bool


def read_options(text: str) -> StartOptions:
    """Return a text's NAME=VALUE pairs and switches, or raise `Refusal` if it has more."""
    params: dict[str, str] = {}
    switches, position = set(), 0
    while position < len(text):
        if (word := _WORD.match(text, position)) is None:
            fix = 'write NAME=VALUE, or NAME="a value with spaces"'
            raise Refusal(f"Nothing was started. For {one_line(text[position:], 60)!r}, {fix}.")
        switch, typed_name, in_double_quotes, *other_values = word.groups()
        position = word.end()
        if switch:
            switches.add(switch.lower())
            continue
        name = typed_name.lower().replace("-", "_")
        if name in params:
            raise Refusal(f"Nothing was started, since {name[:60]} is given twice.")
        value = (in_double_quotes or "").replace('""', '"')
        params[name] = value or "".join(filter(None, other_values))
    return StartOptions(params, "force" in switches, "dry-run" in switches)


def start_message(name: str, params: Mapping[str, str]) -> str:
    """Return the message that starts a flow with exactly these values."""
    return " ".join(["flow", name, *(f"{key}={_typed(value)}" for key, value in params.items())])


def _typed(value: str) -> str:
    return value if re.fullmatch(r"[\w./:,@+-]+", value) else '"' + value.replace('"', '""') + '"'


def describe(name: str, flow: Flow) -> list[str]:
    """Return the lines that say how to start a flow, what it does, and what its parameters mean."""
    pairs = (f"{key}=…" if each.is_required else f"[{key}=…]" for key, each in flow.params.items())
    lines = [" ".join(["flow", name, *pairs]), one_line(flow.description, 200)]
    for key, each in flow.params.items():
        default = "" if each.is_required else f" (default: {one_line(each.default, 60) or 'empty'})"
        if each.help or default:
            lines.append(one_line(f"{key}: {one_line(each.help, 200)}{default}"))
    return list(filter(None, lines))
