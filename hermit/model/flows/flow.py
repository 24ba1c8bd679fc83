"""The flow: a file with the steps of a job that is done again, and the job's parameters."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import field, replace
from typing import Any

from hermit.model.cards.card import Card
from hermit.model.cards.events import Event
from hermit.model.cards.plans import BadLink, in_order
from hermit.model.errors import Refusal, Unreadable, did_you_mean
from hermit.model.fields.field_types import MapOf, Nested, Text, key, keys_of
from hermit.model.fields.records import record
from hermit.model.flows import parameters
from hermit.model.flows.each import Glob, InParameter, Lines, items_source
from hermit.model.flows.parameters import COMMAND_KEYS, ITEM, PATTERN_KEYS, PROSE_KEYS

MAX_CARDS = 1_000  # that a run may start with
MAX_VALUE_LENGTH = 20_000
# `hermit flow.NAME` is one of Hermit's own commands for these names.
COMMAND_NAMES = ("list", "show", "run", "runs", "cancel", "save")
# Every flow's command has these flags.
_FLAG_NAMES = ("json", "force", "dry_run", "help")
STEP_NAME = re.compile(r"\w[\w-]{0,59}")
_FLOW_NAME = re.compile(r"[^\W_](?:[^\W_]|-){0,59}")  # invoke would turn a `_` into a dash


@record
class Parameter:
    """A value that is given when a flow is started."""

    help: str = key(Text(), "What it means.", "")
    default: str = key(Text(), "Its value if none is given. Without this, it is required.", "")

    lines: dict[str, int] = field(default_factory=dict, compare=False)

    @property
    def is_required(self) -> bool:
        return not self.default and "default" not in self.lines


@record
class Step(Card):
    """One card of a flow. Its `parents` are the names of other steps."""

    title: str = key(Text(), "What is to be done, in a line. Default: the step's name.", "")

    # These make sense only for a single card, so a flow's file cannot set them.
    params: dict[str, str] = field(default_factory=dict)
    reply: str | None = None
    log: tuple[Event, ...] = ()
    plan_for: str | None = None
    key: str | None = None


@record
class Flow:
    """The steps of a job that is done again. Its file name is its name."""

    description: str = key(Text(), "What it does, in a line.", "")
    params: dict[str, Parameter] = key(MapOf(Nested(Parameter)), "Its parameters, by name.", {})
    defaults: Step | None = key(Nested(Step), "Keys for every step that does not set them.", None)
    steps: dict[str, Step] = key(MapOf(Nested(Step)), "Its steps, by name. Each has a card's keys.")

    lines: dict[str, int] = field(default_factory=dict, compare=False)

    def cards(self, defaults: Mapping[str, object] | None = None) -> dict[str, Card]:
        """Return each step as a card whose parameters are not filled in yet, parents first.

        `defaults` take the place of the flow's own.
        """
        shared = _given_keys(self.defaults) | dict(defaults or {})
        order = in_order({name: step.parents for name, step in self.steps.items()}, "step")
        return {name: _card(name, self.steps[name], shared) for name in order}

    def values(self, given: Mapping[str, str]) -> dict[str, str]:
        """Return the value of every parameter, or raise `Refusal` if one is unknown or missing."""
        for name, value in given.items():
            if name not in self.params:
                raise Refusal(f"it has no parameter {name[:80]}{did_you_mean(name, self.params)}")
            if len(value) > MAX_VALUE_LENGTH or "\0" in value:
                raise Refusal(f"{name} must be text of at most {MAX_VALUE_LENGTH:,} characters")
        for name, declared in self.params.items():
            if declared.is_required and not given.get(name, "").strip():
                meaning = f" ({declared.help.strip()})" if declared.help else ""
                raise Refusal(f"it needs a value for {name}{meaning}")
        return {name: given.get(name, each.default) for name, each in self.params.items()}

    def check(self) -> None:
        """Raise `Unreadable` for a bad name, a cycle, or an unknown parent or parameter."""
        if not 0 < len(self.steps) <= MAX_CARDS:
            raise Unreadable(f"a flow has 1 to {MAX_CARDS:,} steps", self.lines.get("steps", 1))
        for name, declared in self.params.items():
            if fault := _fault_in_parameter(name):
                line = min(declared.lines.values(), default=self.lines.get("params", 1))
                raise Unreadable(fault, line)
        if self.defaults and self.defaults.parents:
            message = "`parents` cannot be a default; give it to each step"
            raise Unreadable(message, self.defaults.lines["parents"])
        try:
            cards = self.cards()
        except BadLink as error:
            raise Unreadable(str(error), self.line_of(error.name, "parents")) from None
        for name, card in cards.items():
            for key_name, message in self._faults(name, card):
                raise Unreadable(f"{name}: {message}", self.line_of(name, key_name))

    def line_of(self, step: str, key_name: str) -> int:
        """Return the line that gives a step a key, or else the step's first line."""
        own = self.steps[step].lines
        lines = (self.defaults.lines if self.defaults else {}) | own
        return lines.get(key_name) or min(own.values(), default=self.lines.get("steps", 1))

    def _faults(self, name: str, card: Card) -> Iterator[tuple[str, str]]:
        """Yield each key of a step that is wrong, with what is wrong with it."""
        if not STEP_NAME.fullmatch(name):
            yield "", "this cannot name a step; use letters, digits, `-` and `_`"
        stem, _, number = name.rpartition("-")
        if number.isdigit() and stem in self.steps and self.steps[stem].each is not None:
            yield "", f"the cards of {stem}, which has `each`, get such names; choose another"
        known = {*self.params, *([ITEM] if card.each is not None else [])}
        for key_name in keys_of(Step).keys() - {"each"}:
            for text in parameters.texts_of(getattr(card, key_name)):
                yield from ((key_name, each) for each in _faults_in_text(key_name, text, known))
        for each in set(parameters.texts_of(card.adds_failing_test)) - self.params.keys():
            cause = f"`adds_failing_test`: {each[:80]} is no parameter"
            yield "adds_failing_test", f"{cause}{did_you_mean(each, self.params)}; or write true"
        if card.each is not None:
            yield from (("each", each) for each in self._faults_in_each(card))

    def _faults_in_each(self, card: Card) -> Iterator[str]:
        assert card.each is not None
        try:
            source = items_source(card.each)
        except Refusal as refusal:
            yield str(refusal)
            return
        if isinstance(source, InParameter) and source.name not in self.params:
            hint = did_you_mean(source.name, self.params)
            yield f"`each`: {source.name} is no parameter{hint}; for one item, write a list"
        elif isinstance(source, Lines) and source.parent not in card.parents:
            cause = f"`each` reads a file of {source.parent}, which is not in `parents`"
            yield f"{cause}; add it there, or for a glob use a wildcard"
        for text in parameters.texts_of(card.each):
            if isinstance(source, Glob):
                yield from _faults_in_text("sources", text, {*self.params})
            elif not isinstance(source, InParameter):
                yield from _faults_in_text("each", text, {*self.params})


def fault_in_name(name: str) -> str | None:
    """Return why a flow cannot have this name, or None if it can."""
    if name in COMMAND_NAMES:
        return f"`hermit flow.{name}` is one of Hermit's own commands; choose another name"
    if not _FLOW_NAME.fullmatch(name):
        return "a flow's name is a command's; use letters, digits and dashes"
    return None


def _given_keys(step: Step | None) -> dict[str, Any]:
    """Return the keys that a step sets, also those that it sets to their usual default."""
    declared = keys_of(Step).items() if step else ()
    return {
        name: getattr(step, name)
        for name, each in declared
        if getattr(step, name) != each.default or (step and name in step.lines)
    }


def _card(name: str, step: Step, defaults: Mapping[str, Any]) -> Card:
    # An agent would not run the command.
    inherited = {k: v for k, v in defaults.items() if not (k == "assignee" and step.run)}
    card = replace(Card(title=""), **inherited | _given_keys(step))
    default_title = name if card.each is None else f"{name} {{{{{ITEM}}}}}"
    return replace(card, title=card.title or default_title)


def _fault_in_parameter(name: str) -> str | None:
    if name in (ITEM, *_FLAG_NAMES):
        return f"`params`: Hermit uses the name {name} itself; choose another"
    if not parameters.NAME.fullmatch(name):
        fix = "use lower-case letters, digits and `_`, as in release_name"
        return f"`params`: {name[:80]!r} cannot be a shell variable's name; {fix}"
    return None


def _faults_in_text(key_name: str, text: str, known: set[str]) -> Iterator[str]:
    # A Go template, as in `docker ps --format`, has words in braces too.
    is_go_template = re.search(r"\{\{[^}]*\.", text) is not None
    for name in parameters.placeholders_in(text):
        typed = f"`{{{{{name}}}}}`"
        if key_name in COMMAND_KEYS:
            if name in known or not is_go_template:
                cause = f"{typed} is not put into a command, where a value could run as code"
                yield f'{cause}; write "${name.lower()}", which the command gets as a variable'
        elif key_name not in (*PROSE_KEYS, *PATTERN_KEYS):
            keys = ", ".join((*PROSE_KEYS, *PATTERN_KEYS))
            yield f"{typed} is not filled in in `{key_name}`, but only in {keys}"
        elif name == ITEM and name not in known:
            yield f"{typed} needs `each`"
        elif name not in known:
            fix = "add it to `params`, or put a backslash before it to keep it as text"
            yield f"{typed} is no parameter{did_you_mean(name, known)}; {fix}"
