"""An agent CLI's interactive prompts, as questions for the operator."""

import json
import re
from hashlib import sha256
from typing import NamedTuple

from hermit.model.forms import Json
from hermit.model.text import head
from hermit.model.tools import Block

QUESTION_TOOL = "AskUserQuestion"
_ALLOW, _DENY = "Allow", "Deny"
_YES = re.compile(r"(allow|yes|y|ok|okay|approved?)[.!]*", re.IGNORECASE)
_LONGEST_CALL = 3000


class Prompt(NamedTuple):
    block: Block
    permission: str | None  # a hash of the call, if it asks to make one


def prompt_of(tool: str, given: Json) -> Prompt:
    if tool == QUESTION_TOOL:
        return Prompt(_question(given["questions"]), None)
    # The model words its description anew each time, and it has no effect.
    effect = {name: value for name, value in given.items() if name != "description"}
    call = json.dumps(effect, ensure_ascii=False, sort_keys=True)
    shown = effect["command"] if effect.keys() == {"command"} else call
    if len(shown) > _LONGEST_CALL:
        shown = f"{head(shown, _LONGEST_CALL)} (and {len(shown) - _LONGEST_CALL:,} characters more)"
    block = Block(reason=f"May I use {tool} for this? {shown}", options=(_ALLOW, _DENY))
    return Prompt(block, sha256(f"{tool} {call}".encode(errors="replace")).hexdigest()[:24])


def _question(questions: list[Json]) -> Block:
    """Several questions take one answer in words, so only a single one gets buttons."""
    lines = []
    for each in questions:
        lines.append(f"{each['question']}" + " (any number)" * bool(each.get("multiSelect")))
        options = each.get("options") or []
        lines += (f"- {o['label']}: {o.get('description', '')}".rstrip(": ") for o in options)
    only = (questions[0].get("options") or []) if len(questions) == 1 else []
    return Block(reason="\n".join(lines), options=tuple(str(each["label"]) for each in only))


def is_yes(answer: str) -> bool:
    """Anything more, such as `yes, but not there`, allows nothing."""
    return _YES.fullmatch(answer.strip()) is not None
