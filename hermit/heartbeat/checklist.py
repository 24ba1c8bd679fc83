"""Reads the items of HEARTBEAT.md, and how often each of them asks to be checked."""

import re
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
_ADVERBS = {
    "hourly": HOUR,
    "daily": DAY,
    "weekly": 7 * DAY,
    "monthly": 30 * DAY,
    "every month": 30 * DAY,
    "once a month": 30 * DAY,
    "twice a day": DAY / 2,
}
_NUMBERS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "ten": 10, "twelve": 12}
_UNIT = r"(?:m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)"
_EVERY = rf"(?:every|once an?) (?:(?:(?:[\d.]+ ?|(?:{'|'.join(_NUMBERS)}) ){_UNIT} ?)+|{_UNIT})"
_HOW_OFTEN = rf"({'|'.join(_ADVERBS)}|{_EVERY})"
# In "Did the daily backup run?" or "Does it run every day?", the words are about something else.
_FORMS = tuple(
    re.compile(each)
    for each in (
        rf"[(\[](?:check )?{_HOW_OFTEN}[)\]]",
        rf"^{_HOW_OFTEN} ?(?:$|[:,]|[-\u2013\u2014] |checks?\b)",
        rf"^({_EVERY})\b",
        rf"(?:[,:;.?\u2013\u2014-] ?(?:check )?|^check .* ){_HOW_OFTEN}\.?$",
    )
)
_LONGEST_READ = 2000


class ChecklistItem(NamedTuple):
    """One line of the checklist."""

    text: str
    every: float | None  # seconds; without it, the line is checked when the board has changed

    @property
    def id(self) -> str:
        return sha256(self.text.encode(errors="replace")).hexdigest()[:16]


@lru_cache(maxsize=2)
def items_in(checklist: str) -> tuple[ChecklistItem, ...]:
    """Return a checklist's items. Headings, introductions and empty bullets are not items.

    An item that does not say how often it is due has the interval of the nearest heading,
    introduction or less indented line above it that does.
    """
    text = _UNDERLINED_HEADING.sub(r"# \1", checklist)
    lines = [(x.start(), len(x[1]) - 100, x[2], False) for x in _HEADING.finditer(text)]
    for fact in facts_in(text):
        line, words = text[fact.start : fact.end], _MARKS.sub("", fact.text).strip()
        is_introduction = words.endswith(":")
        # The list under an introduction need not be indented.
        depth = len(line) - len(line.lstrip()) - (is_introduction and line.strip()[:2] != "- ")
        lines += [(fact.start, depth, words, not is_introduction)] if words_of(words) else []
    items, above = [], list[tuple[int, float | None]]()
    for _, depth, words, is_item in sorted(lines):
        above = [each for each in above if each[0] < depth]
        every = _interval_in(words) or (above[-1][1] if above else None)
        above.append((depth, every))
        items += [ChecklistItem(words, every)] if is_item else []
    return tuple(items)


def _interval_in(line: str) -> float | None:
    """Return the interval that a line asks for, in seconds and at least a minute, if it does."""
    plain = " ".join(re.sub(r"[*_`]", "", line[:_LONGEST_READ].lower()).split())
    said = next((found[1].strip() for form in _FORMS if (found := form.search(plain))), None)
    if said is None or said in _ADVERBS:
        return _ADVERBS.get(said or "")
    amount = re.sub(r"^(?:every|once an?) ", "", said)
    amount = " ".join(str(_NUMBERS.get(word, word)) for word in amount.split())
    with suppress(Unreadable):
        return max(parse_duration(f"1 {amount}" if amount.isalpha() else amount), MINUTE)
    return None
