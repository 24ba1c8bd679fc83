"""What the sandbox has refused a worker, and asking the operator to allow it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import StrEnum, auto
from typing import Any, NamedTuple

from hermit.model.errors import Refusal
from hermit.model.settings.profile import Profile
from hermit.model.settings.sandbox import HOST_PATTERN
from hermit.model.text import head, one_line

# By verb, the key of a profile that allows it.
SETTINGS = {"read": "readable", "write": "writable", "connect": "hosts"}
OPTIONS = ("Allow for this card", "Allow for this profile", "Deny")
_MOST_ASKED, _LONGEST_TARGET = 8, 200
_YES = re.compile(r"allow(ed)?|yes|y|ok|okay|sure|approved?")
# By word of an answer, the verbs that it allows.
_VERBS = {
    "read": {"read"},
    "write": {"read", "write"},
    "connect": {"connect"},
    "reach": {"connect"},
}
# An answer with any other word may hold a condition, and allows nothing.
_FILLERS = re.compile(
    r"you|may|can|go|ahead|please|do|allow|use|access|and|to|for|on"
    r"|it|that|this|them|there|the|whole|card|profile|fine|is|s"
)


class Scope(StrEnum):
    """What an allowed access applies to: one card, or every card of its profile."""

    CARD = auto()
    PROFILE = auto()


class Access(NamedTuple):
    """A path or a host that the sandbox keeps closed. It is stored as text: `write /srv/out`."""

    verb: str
    target: str

    @classmethod
    def read(cls, typed: str) -> "Access":
        """Parse `read PATH`, `write PATH` or `connect HOST`, or raise `Refusal`."""
        verb, _, target = typed.strip().partition(" ")
        verb, target = verb.lower(), target.strip()
        if verb == "connect":
            is_valid = re.fullmatch(HOST_PATTERN, target) is not None
        else:
            is_valid = target.startswith(("/", "~/")) and "/../" not in f"{target}/"
        if not (verb in SETTINGS and is_valid and _is_shown_as_it_is(target)):
            forms = "`read PATH`, `write PATH` or `connect HOST`, with a path from / or ~/"
            raise Refusal(f"{head(typed, 80)!r} is no access that can be asked for; give {forms}")
        return cls(verb, target)

    def __str__(self) -> str:
        return f"{self.verb} {self.target}"


def _is_shown_as_it_is(target: str) -> bool:
    """Return whether the question on a card, which is one line, would show this unchanged."""
    return (
        one_line(target, _LONGEST_TARGET) == target and target.isprintable() and "`" not in target
    )


def allowing(profile: Profile, access: Iterable[str]) -> Profile:
    """Return the profile with these paths and hosts added to its keys."""
    for verb, _, target in (each.partition(" ") for each in access):
        values: dict[str, Any] = {
            SETTINGS[verb]: tuple(dict.fromkeys((*getattr(profile, SETTINGS[verb]), target)))
        }
        profile = replace(profile, **values)
    return profile


def advice(refused: Iterable[str]) -> str:
    """Return a message for the operator: what was refused, and the setting that allows each."""
    accesses = (each.partition(" ") for each in dict.fromkeys(refused))
    described = (f"{verb} {target} (`{SETTINGS[verb]}`)" for verb, _, target in accesses)
    return f"the sandbox refused these, which the profile's key can allow: {', '.join(described)}"


def message_for_agent(refused: Iterable[str]) -> str:
    """Return a message for an agent: what was refused, and how to ask for it."""
    listed = "\n".join(f"- {each}" for each in refused)
    return (
        f"Hermit's sandbox refused this:\n{listed}\nDo not look for a way round. If the card "
        "cannot be done without it, call `block` with an `access` list in that form, and say why."
    )


def asked_for(given: Sequence[str], reason: str, refused: Iterable[str]) -> tuple[str, ...]:
    """Return the access that a blocking worker asks for.

    That is the list that it has `given` or, without one, the refused paths and hosts that its
    `reason` mentions.
    """
    if len(given) > _MOST_ASKED:
        raise Refusal(f"ask for at most {_MOST_ASKED} paths and hosts; a folder covers its files")
    named = [each for each in refused if each.partition(" ")[2] in reason][:_MOST_ASKED]
    return tuple(dict.fromkeys(str(Access.read(each)) for each in given or named))


def question_with(reason: str, access: Sequence[str]) -> str:
    """Return the question for the operator: the access asked for, then the worker's reason.

    The access comes first, so that shortening the text cannot hide it.
    """
    return f"May I {', and '.join(f'`{each}`' for each in access)}? {reason}"


def scope_of(answer: str, access: Iterable[str]) -> Scope | None:
    """Return how far an answer allows what was asked, or None if it is not a plain yes to all."""
    first, *rest = re.findall(r"[^\s,.!']+", answer.lower()) or [""]
    is_yes = _YES.fullmatch(first) or (first, *rest[:1]) == ("go", "ahead")
    if not (is_yes and all(word in _VERBS or _FILLERS.fullmatch(word) for word in rest)):
        return None
    named = {verb for word in rest for verb in _VERBS.get(word, ())}
    if named and not named.issuperset(each.partition(" ")[0] for each in access):
        return None  # such as "yes, you may read it" to a request to write
    return Scope.PROFILE if "profile" in rest else Scope.CARD
