"""The rules by which a parameter reaches a card: as text in its prose, or as a shell variable.

A value is never put into a command, so no value can change what a command does.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hermit.model.cards.card import Card

ITEM = "item"  # the parameter that `each` gives to each of its cards
NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
PROSE_KEYS = ("title", "body", "goal")
PATTERN_KEYS = ("sources", "targets", "expect")
COMMAND_KEYS = ("run", "verify", "setup")

# A backslash before the braces keeps them as text.
_PLACEHOLDER = re.compile(r"(\\?)\{\{ *([A-Za-z_][\w-]*) *\}\}")
_VARIABLE = re.compile(r"\$\{?#?([a-z][a-z0-9_]*)\b")
_ARITHMETIC = re.compile(r"\$\(\((.*?)\)\)(?!\))")
_WILDCARD = re.compile(r"[][*?{}\\]|^[!~]")


def texts_of(value: object) -> tuple[str, ...]:
    """Return the texts in the value of a card's key: none, one, or those of a list."""
    values = value if isinstance(value, tuple) else (value,)
    return tuple(each for each in values if isinstance(each, str))


def placeholders_in(text: str) -> Iterator[str]:
    """Yield the name in each `{{name}}` of a text."""
    return (name for backslash, name in _PLACEHOLDER.findall(text) if not backslash)


def variables_in(command: str | None) -> set[str]:
    """Return the names that a command uses as `$name` or `${name}`, or inside `$((...))`."""
    sums = " ".join(_ARITHMETIC.findall(command or ""))
    return {*_VARIABLE.findall(command or ""), *re.findall(rf"\b{NAME.pattern}\b", sums)}


def named_by_commands(card: Card) -> dict[str, str]:
    """Return those of a card's `params` that its own commands name."""
    names = {name for key in COMMAND_KEYS for name in variables_in(getattr(card, key))}
    return {name: value for name, value in card.params.items() if name in names}


def named_by(card: Card, params: Mapping[str, str]) -> dict[str, str]:
    """Return those of `params` that a card names, in its text or in its commands."""
    texts = (text for key in (*PROSE_KEYS, *PATTERN_KEYS) for text in texts_of(getattr(card, key)))
    names = {name for text in texts for name in placeholders_in(text)}
    names |= named_by_commands(replace(card, params=dict(params))).keys()
    names.update(texts_of(card.adds_failing_test))
    return {name: value for name, value in params.items() if name in names}


def with_variables(command: Sequence[str], params: Mapping[str, str]) -> list[str]:
    """Return an argument list that gives a shell command, its last argument, what it names."""
    named = [f"{name}={params[name]}" for name in sorted(variables_in(command[-1]) & {*params})]
    return ["/usr/bin/env", *named, *command] if named else [*command]


def escaped(text: str) -> str:
    """Return a text that substitution leaves as it is now."""
    return _PLACEHOLDER.sub(lambda match: f"\\{match[0]}", text)


def in_pattern(pattern: str, params: Mapping[str, str]) -> str:
    """Return a file pattern with its parameters put in. A wildcard in a value matches itself."""
    return _substituted(pattern, params, lambda value: _WILDCARD.sub(r"\\\g<0>", value))


def filled_in(card: Card) -> Card:
    """Return a card with its `params` in place of each `{{name}}`."""
    values: dict[str, Any] = {
        key: _substituted(text, card.params, str)
        for key in PROSE_KEYS
        if (text := getattr(card, key))
    }
    values |= {
        key: tuple(filter(None, (in_pattern(each, card.params) for each in getattr(card, key))))
        for key in PATTERN_KEYS
    }
    # As in a file, a key with only spaces is one that is not given.
    values |= {key: None for key in ("body", "goal") if not (values.get(key) or "").strip()}
    return replace(card, **values)


def _substituted(text: str, params: Mapping[str, str], as_text: Callable[[str], str]) -> str:
    """Substitute in one pass, so that braces inside a value stay text."""

    def replacement(match: re.Match[str]) -> str:
        is_known = match[2] in params and not match[1]
        return as_text(params[match[2]]) if is_known else match[0].removeprefix("\\")

    return _PLACEHOLDER.sub(replacement, text)
