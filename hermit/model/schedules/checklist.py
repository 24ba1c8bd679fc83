"""Reads the items of HEARTBEAT.md, and how often each of them asks to be checked."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from hermit.model.errors import Unreadable
from hermit.model.fields.time_format import DAY, HOUR, MINUTE, parse_duration
from hermit.model.knowledge.memory import facts_in
from hermit.model.knowledge.search_words import words_of

_UNDERLINED_HEADING = re.compile(r"^([^-*+\s].*)\n[=-]{3,} *$", re.MULTILINE)
_HEADING = re.compile(r"^ *(#+)(?![#\d])(.*)", re.MULTILINE)
_MARKS = re.compile(r"^(?:#(?!\d).*|\d+[.)]|\[[ xX]?\])|\*+$")
_NAMED = {
    "hourly": HOUR,
    "daily": DAY,
    "nightly": DAY,
    "weekly": 7 * DAY,
    "monthly": 30 * DAY,
    "twice a day": DAY / 2,
    "twice daily": DAY / 2,
    "every half hour": HOUR / 2,
}
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_UNIT = r"(?:m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?|months?)"
_EVERY = r"(?:every|each|once an?) "
_AMOUNT = rf"(?:(?:(?:[\d.]+ ?|(?:{'|'.join(_NUMBERS)}) ){_UNIT} ?)+|{_UNIT})"
_HOW_OFTEN = rf"({'|'.join(_NAMED)}|{_EVERY}{_AMOUNT})"
_DASH = r"(?: - | ?[\u2013\u2014] ?)"
# The words must stand apart. In "Check that it runs every minute" they are about something else.
_IN_AN_ITEM = re.compile(
    rf"[(\[](?:check )?{_HOW_OFTEN}[)\]]"
    rf"|^{_HOW_OFTEN} ?(?:$|[:,]|{_DASH}|checks?\b)"
    rf"|(?:[,:;.?] |{_DASH})(?:check )?{_HOW_OFTEN}\.?$"
)
_IN_A_HEADING = re.compile(rf"^{_HOW_OFTEN}\b|{_IN_AN_ITEM.pattern}")
_ONLY_AN_INTERVAL = re.compile(rf"{_HOW_OFTEN}(?: checks)?")
_MEANT_AS_INTERVAL = re.compile(r"[(\[](?:every|each|once|twice|(?:hour|dai|week)ly)\b[^)\]]*[)\]]")
_LONGEST_READ = 2000
_HEADING_DEPTH = -100  # a heading is above every line, however that is indented


class ChecklistItem(NamedTuple):
    """One line of the checklist."""

    text: str
    every: float | None  # seconds; without it, the line is checked when the board has changed

    @property
    def id(self) -> str:
        return sha256(self.text.encode(errors="replace")).hexdigest()[:16]


class _Line(NamedTuple):
    """A heading, an introduction or an item."""

    start: int  # its place in the text
    depth: int  # it belongs to the nearest line above it that has a smaller one
    words: str
    is_item: bool

    @property
    def interval(self) -> float | None:
        """Return the interval that the line asks for, in seconds, if it does."""
        found = (_IN_AN_ITEM if self.is_item else _IN_A_HEADING).search(_plain(self.words))
        return _seconds_of(next(filter(None, found.groups())).strip()) if found else None


@lru_cache(maxsize=2)
def items_in(checklist: str) -> tuple[ChecklistItem, ...]:
    """Return a checklist's items. Headings, introductions and empty bullets are not items.

    An item that does not say how often it is due has the interval of the nearest heading,
    introduction or less indented line above it that does.
    """
    items, above = [], dict[int, float | None]()  # the intervals in force, by depth
    for line in sorted(_lines_in(checklist)):
        above = {depth: every for depth, every in above.items() if depth < line.depth}
        above[line.depth] = line.interval or next(reversed(above.values()), None)
        items += [ChecklistItem(line.words, above[line.depth])] if line.is_item else []
    return tuple(items)


def unclear_intervals(checklist: str) -> list[str]:
    """Return what looks like an interval in brackets, but cannot be read as one."""
    unread = (each for each in _lines_in(checklist) if each.interval is None)
    return [found[0] for x in unread if (found := _MEANT_AS_INTERVAL.search(_plain(x.words)))]


def _lines_in(checklist: str) -> Iterator[_Line]:
    text = _UNDERLINED_HEADING.sub(r"# \1", checklist)
    for heading in _HEADING.finditer(text):
        yield _Line(heading.start(), _HEADING_DEPTH + len(heading[1]), heading[2], False)
    for fact in facts_in(text):
        typed, words = text[fact.start : fact.end], _MARKS.sub("", fact.text).strip()
        introduces = words.endswith(":") or bool(_ONLY_AN_INTERVAL.fullmatch(_plain(words)))
        indent = len(typed) - len(typed.lstrip())
        # The list under an introduction need not be indented, unless that is a bullet itself.
        is_above_list = introduces and not typed.lstrip().startswith(("- ", "* ", "+ "))
        if words_of(words):
            yield _Line(fact.start, indent - is_above_list, words, not introduces)


def _plain(line: str) -> str:
    return " ".join(re.sub(r"[*_`]", "", line[:_LONGEST_READ].lower()).split())


def _seconds_of(said: str) -> float | None:
    """Return the seconds of an interval such as `every two hours`, and at least a minute."""
    if said in _NAMED:
        return _NAMED[said]
    words = re.sub(_EVERY, "", said).split()
    amount = " ".join(str(_NUMBERS.index(x) + 1) if x in _NUMBERS else x for x in words)
    amount = f"1 {amount}" if amount.isalpha() else amount
    with suppress(Unreadable):
        seconds = parse_duration(re.sub("months?", "d", amount)) * (30 if "month" in amount else 1)
        return max(seconds, MINUTE)
    return None
