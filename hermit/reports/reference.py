"""The reference of every key, as Markdown, from the records' own declarations."""

from collections.abc import Iterator

from hermit.model import forms
from hermit.model.card import Card
from hermit.model.config import Config
from hermit.model.events import Event
from hermit.model.forms import Form, Key, keys_of
from hermit.model.pack import Pack
from hermit.model.profile import Profile
from hermit.model.proposal import Proposal
from hermit.model.routine import Routine
from hermit.model.watch import Watch
from hermit.store.rendering import as_typed, inline

_FILES: dict[type, str] = {
    Config: "state/config.yaml",
    Profile: "state/profiles/NAME.yaml",
    Card: "board/STATUS/ID.yaml",
    Routine: "state/routines/NAME.yaml",
    Pack: "state/packs/NAME/pack.yaml",
    Watch: "state/watches/NAME.yaml",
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
[`config.set`](running.md#settings) changes the keys of the config and of profiles.
"""


def reference_lines() -> list[str]:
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
    cells = (f"`{name}`", _value(declared), _default(declared), declared.meaning)
    yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    form = declared.form
    while isinstance(form, forms.ListOf | forms.MapOf):
        name, form = name + ("[]" if isinstance(form, forms.ListOf) else ".NAME"), form.item
    # Nobody types a card's log.
    if isinstance(form, forms.Nested) and form.record is not Event:
        for inner, each in keys_of(form.record).items():
            yield from _rows(f"{name}.{inner}", each)


def _value(declared: Key) -> str:
    unit = "s" if isinstance(declared.form, forms.Duration) else ""
    limits = ((words, declared.bounds.get(each)) for each, words in _BOUNDS.items())
    given = (f"{words} {limit}{unit}" for words, limit in limits if limit is not None)
    return ", ".join([_kind(declared.form), *given])


def _kind(form: Form) -> str:
    match form:
        case forms.Choice():
            return " or ".join(f"`{option}`" for option in form.options)
        case forms.Nested():
            return "a group of keys"
        case forms.ListOf():
            return f"a list, each {_kind(form.item)}"
        case forms.MapOf():
            return f"names, each with {_kind(form.item)}"
        case forms.Dollars():
            return "a number"
        case forms.Duration():
            return "a duration"
    return form.expects


def _default(declared: Key) -> str:
    if declared.required:
        return "required"
    if declared.default in (None, "", (), {}) or isinstance(declared.form, forms.Nested):
        return ""
    return f"`{inline(as_typed(declared.form, declared.default))}`"
