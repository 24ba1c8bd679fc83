"""An agent CLI's interactive prompts, as questions for the operator, and what the answers allow."""

import json
import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from textwrap import indent
from typing import NamedTuple

from hermit.model.fields.field_types import Json
from hermit.model.sessions.tools import Block
from hermit.model.text import head

QUESTION_TOOL = "AskUserQuestion"
EDITING_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_ALLOW, _DENY, _ALLOW_FOR_CARD = "Allow", "Deny", "Allow for this card"
_YES = re.compile(r"(allow|yes|y|ok|okay|approved?)[.!]*", re.IGNORECASE)
_YES_FOR_CARD = re.compile(r"(allow|yes),? for (this|the)( whole)? card[.!]*", re.IGNORECASE)
_LONGEST_CALL = 3000
# The model chooses these anew each time, and they do not change what a command does.
_INCIDENTAL = {"Bash": ("description", "timeout"), "Agent": ("description",)}


class ToolCall(NamedTuple):
    """A call of one of Claude Code's tools, for which the CLI wants a permission."""

    tool: str
    given: Json

    @property
    def effect(self) -> Json:
        """Return the arguments that decide what the call does."""
        incidental = _INCIDENTAL.get(self.tool, ())
        return {name: value for name, value in self.given.items() if name not in incidental}

    @property
    def digest(self) -> str:
        """Return a hash that is the same whenever the model makes this call again."""
        call = json.dumps(self.effect, ensure_ascii=False, sort_keys=True)
        return sha256(f"{self.tool} {call}".encode(errors="replace")).hexdigest()[:24]

    @property
    def family(self) -> str:
        """Return the tool that "Allow for this card" allows. `Edit` covers all editing tools."""
        return "Edit" if self.tool in EDITING_TOOLS else self.tool


def permission_question(call: ToolCall, why: str, redact: Callable[[str], str]) -> Block:
    """Return the question that asks the operator to allow a call.

    The call is a code block of Markdown, whose ends also show where the text is put on one line.
    The question names a part of the call's hash: two commands can differ only in their
    punctuation, and two questions in the same words would count as a block loop.
    """
    asked, shown = _described(call)
    shown = redact(shown)  # before the cut, or half of a secret could stay
    if len(shown) > _LONGEST_CALL:
        shown = (
            f"{head(shown, _LONGEST_CALL)}\n(and {len(shown) - _LONGEST_CALL:,} characters more)"
        )
    every = {"Bash": "command", "Edit": "change to a file"}.get(call.family, f"use of {call.tool}")
    fence = "`" * max(len(run) + 1 for run in ["``", *re.findall("`+", shown)])
    paragraphs = (
        f"{asked} You are asked because {why} (request {call.digest[:6]}).",
        f"{fence}\n{shown}\n{fence}" if shown else "",
        f'Answer "{_ALLOW}", "{_DENY}", or "{_ALLOW_FOR_CARD}", which allows every {every} '
        "that the guard does not deny.",
    )
    reason = "\n\n".join(filter(None, paragraphs))
    return Block(reason=reason, options=(_ALLOW, _DENY, _ALLOW_FOR_CARD))


def _described(call: ToolCall) -> tuple[str, str]:
    """Return a short question, and all of the call's arguments in a form for reading."""
    rest = call.effect
    match call.tool, call.given:
        case "Bash", {"command": str()}:
            asked, lines = "May I run this command?", [rest.pop("command")]
        case "Write", {"file_path": str(), "content": str()}:
            asked = "May I write this file?"
            lines = [rest.pop("file_path"), *_marked("+", rest.pop("content"))]
        case "Edit", {"file_path": str(), "old_string": str(), "new_string": str()}:
            where = ", wherever it fits" if rest.pop("replace_all", False) else ""
            asked, lines = f"May I make this change{where}?", [rest.pop("file_path")]
            lines += [*_marked("-", rest.pop("old_string")), *_marked("+", rest.pop("new_string"))]
        case _:
            asked, lines = f"May I use {call.tool}?", []
    return asked, "\n".join([*lines, *_argument_lines(rest)])


def _marked(sign: str, text: str) -> list[str]:
    return [f"{sign} {line}" for line in text.splitlines()]


def _argument_lines(arguments: Json) -> Iterator[str]:
    """Yield `name: value` for each argument. What is nested is indented under its name."""
    for name, value in arguments.items():
        if isinstance(value, list):
            value = {str(number): item for number, item in enumerate(value, 1)}
        if isinstance(value, dict):
            yield f"{name}:"
            yield from (indent(line, "  ") for line in _argument_lines(value))
        else:
            yield f"{name}: {value if isinstance(value, str) else json.dumps(value)}"


def models_question(questions: list[Json]) -> Block:
    """Return what the model asks with `AskUserQuestion`.

    Several questions take one answer in words, so only a single one gets buttons.
    """
    lines = []
    for each in questions:
        lines.append(f"{each['question']}" + " (any number)" * bool(each.get("multiSelect")))
        options = each.get("options") or []
        lines += (f"- {o['label']}: {o.get('description', '')}".rstrip(": ") for o in options)
    only = (questions[0].get("options") or []) if len(questions) == 1 else []
    return Block(reason="\n".join(lines), options=tuple(str(each["label"]) for each in only))


def is_yes(answer: str) -> bool:
    """Return whether an answer is a plain yes to the call, unlike `yes, but not there`."""
    return _YES.fullmatch(answer.strip()) is not None or is_yes_for_card(answer)


def is_yes_for_card(answer: str) -> bool:
    """Return whether an answer allows the call's tool for the rest of the card."""
    return _YES_FOR_CARD.fullmatch(answer.strip()) is not None
