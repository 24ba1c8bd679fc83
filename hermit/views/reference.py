"""Generates the Markdown reference of every key, from the records' declarations."""

from collections.abc import Iterator

from hermit.model.cards.card import Card
from hermit.model.cards.events import Event
from hermit.model.fields import field_types
from hermit.model.fields.field_types import FieldType, Key, keys_of
from hermit.model.flows.flow import Flow, Step
from hermit.model.proposals.proposal import Proposal
from hermit.model.schedules.reminder import Reminder
from hermit.model.schedules.routine import Routine
from hermit.model.schedules.watch import Watch
from hermit.model.settings.config import Config
from hermit.model.settings.pack import Pack
from hermit.model.settings.profile import Profile
from hermit.model.settings.projects import IssueSettings
from hermit.store.yaml.rendering import as_typed, inline

_FILES: dict[type, str] = {
    Config: "state/config.yaml",
    Profile: "state/profiles/NAME.yaml",
    Card: "board/STATUS/ID.yaml",
    Routine: "state/routines/NAME.yaml",
    Flow: "state/flows/NAME.yaml",
    Pack: "state/packs/NAME/pack.yaml",
    Watch: "state/watches/NAME.yaml",
    Reminder: "state/reminders/NAME.yaml",
    Proposal: "state/proposals/proposed/ID.yaml",
}
_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}
_OPENING = """\
# Reference

Every key of every file that you write. `hermit config.reference` prints this page from the
declarations that also make `schemas/`, so do not edit it.

In a file, `budget.daily_usd` is written `budget: {daily_usd: 10}`, or as indented lines. `NAME`
stands for a name that you choose, and `[]` for each item of a list.
[`config.set`](../unattended/running.md#settings) changes the keys of the config and of profiles.
"""


def reference_lines() -> list[str]:
    """Return the lines of docs/reference/keys.md."""
    lines = _OPENING.splitlines()
    for record, path in _FILES.items():
        keys = dict(keys_of(record))
        lines += ["", f"## {record.__name__}", "", f"`{path}`", "", _summary(record), ""]
        if record is not Card and issubclass(record, Card):
            shared = [name for name, each in keys_of(Card).items() if keys.get(name) is each]
            lacking = ", ".join(f"`{name}`" for name in keys_of(Card) if name not in keys)
            lines += [f"It also takes [a card's keys](#card), apart from {lacking}.", ""]
            keys = {name: each for name, each in keys.items() if name not in shared}
        lines += ["| Key | Value | Default | Meaning |", "|---|---|---|---|"]
        lines += [row for name, declared in keys.items() for row in _rows(name, declared)]
    return lines


def _summary(record: type) -> str:
    return " ".join((record.__doc__ or "").split("\n\n")[0].split())


def _rows(name: str, declared: Key) -> Iterator[str]:
    """Yield the table row for a key, and then the rows for the keys nested in it."""
    cells = (f"`{name}`", _value(declared), _default(declared), declared.meaning)
    yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    form = declared.form
    while isinstance(form, field_types.ListOf | field_types.MapOf):
        name, form = name + ("[]" if isinstance(form, field_types.ListOf) else ".NAME"), form.item
    # Nobody types a card's log.
    if isinstance(form, field_types.Nested) and form.record is not Event:
        for inner, each in keys_of(form.record).items():
            is_a_cards = each is keys_of(Card).get(inner)
            if not (form.record in (IssueSettings, Step) and is_a_cards):
                yield from _rows(f"{name}.{inner}", each)


def _value(declared: Key) -> str:
    unit = "s" if isinstance(declared.form, field_types.Duration) else ""
    limits = ((words, declared.bounds.get(each)) for each, words in _BOUNDS.items())
    given = (f"{words} {limit}{unit}" for words, limit in limits if limit is not None)
    return ", ".join([_kind(declared.form), *given])


def _kind(form: FieldType) -> str:
    match form:
        case field_types.Choice():
            return " or ".join(f"`{option}`" for option in form.options)
        case field_types.Nested():
            return "a group of keys"
        case field_types.TextOrList():
            return form.expects
        case field_types.ListOf():
            return f"a list, each {_kind(form.item)}"
        case field_types.MapOf():
            return f"names, each with {_kind(form.item)}"
        case field_types.Dollars():
            return "a number"
        case field_types.Duration():
            return "a duration"
    return form.expects


def _default(declared: Key) -> str:
    if declared.required:
        return "required"
    if declared.default in (None, "", (), {}) or isinstance(declared.form, field_types.Nested):
        return ""
    return f"`{inline(as_typed(declared.form, declared.default))}`"
