"""Creates the ids of cards and sessions, and finds an id from a part of it."""

import re
import unicodedata
from collections.abc import Collection
from datetime import datetime
from hashlib import sha256
from random import SystemRandom

from hermit.model.errors import Refusal, did_you_mean
from hermit.model.text import one_line

_SLUG_LENGTH = 24
_KEYED_SUFFIX_LENGTH = 7
_READ_OF_A_TITLE = 1_000
_SEPARATORS = ("Zs", "Zl", "Zp", "Pd", "Po", "Ps", "Pe")  # spaces, dashes, stops and brackets
# No vowels, so that a suffix never spells a word, and nothing that looks like something else.
_ALPHABET = "23456789bcdfghjkmnpqrstvwxz"


def _suffix() -> str:
    return "".join(SystemRandom().choices(_ALPHABET, k=5))


def new_card_id(title: str) -> str:
    """Return a new id: a short slug of the title, and a random suffix.

    The suffix keeps two clones from choosing the same id.
    """
    return f"{short_slug(title)}-{_suffix()}"


def card_id_for_key(title: str, key: str) -> str:
    """Return an id that is always the same for one `key`, so that a repeated request is known.

    Its suffix is longer than a random one, since a clash would pass for a repeat.
    """
    digest = sha256(key.encode(errors="replace")).digest()[:_KEYED_SUFFIX_LENGTH]
    return f"{short_slug(title)}-{''.join(_ALPHABET[byte % len(_ALPHABET)] for byte in digest)}"


def short_slug(title: str, if_empty: str = "card") -> str:
    """Return the start of a title's slug, which ends with a whole word if it can."""
    slug = slug_of_title(title)
    if len(slug) > _SLUG_LENGTH:
        slug = slug[: _SLUG_LENGTH + 1].rpartition("-")[0] or slug[:_SLUG_LENGTH]
    return slug or if_empty


def slug_of_title(title: str) -> str:
    """Return a title's words in lower-case ASCII, joined by dashes."""
    start = title[:_READ_OF_A_TITLE]
    plain = start if start.isascii() else _transliterated(start)
    return "-".join(re.findall(r"[a-z0-9]+", plain.lower()))


def _transliterated(text: str) -> str:
    """Return a text in Latin letters. A symbol, such as an emoji, counts only if no letter does."""
    from anyascii import anyascii  # most titles are ASCII, and are spared this import

    def spelt(character: str) -> str:
        if character.isascii():
            return character
        category = unicodedata.category(character)
        if category[0] not in "LMN":
            return " " if category in _SEPARATORS else ""
        # A soft sign becomes an apostrophe, which would split its word.
        letters = re.sub(r"\W", "", anyascii(character))
        is_ideograph = unicodedata.name(character, "").startswith("CJK")
        return f" {letters} " if is_ideograph else letters

    plain = "".join(map(spelt, unicodedata.normalize("NFKC", text)))
    return plain if re.search("[A-Za-z0-9]", plain) else anyascii(text)


def new_session_id(now: datetime) -> str:
    """Return a new session id: the date and time, and a random suffix."""
    return f"{now:%Y%m%d-%H%M%S}-{_suffix()}"


def resolve(typed: str, known: Collection[str], noun: str, listing: str) -> str:
    """Return the id that equals `typed`, or else the only id that contains it.

    Otherwise raises `Refusal`. Its message calls the thing a `noun`, and names `listing` as the
    command that lists them.
    """
    if typed in known:
        return typed
    matches = sorted(each for each in known if typed and typed.lower() in each.lower())
    if len(matches) == 1:
        return matches[0]
    shown = repr(one_line(typed, 60))
    if not matches:
        hint = did_you_mean(typed, known)
        raise Refusal(f"there is no {noun} {shown}{hint}; `hermit {listing}` lists them")
    some = ", ".join(matches[:4]) + (", …" if len(matches) > 4 else "")
    raise Refusal(f"{shown} fits {len(matches)} {noun}s ({some}); type more of the id")
