"""Splits text in any language into words to index, and a question into search terms."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

# Separates the characters of a script that has no spaces, so that a word is searched as a phrase.
GAP = "\x1f"
_MOST_TERMS = 40
_CODE = r"\w_\w|[A-Z]{5}|[a-z](?:Error|Exception|Warning)\b|\b[A-Z]+-?\d+\b"
_PERHAPS_A_CODE, _SHORT_QUESTION = r"\d{3}|[a-z]{2}[A-Z][a-z]", 4
_AROUND_A_NAME = "\"'`()[].,:;!?"

_HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
_HIRAGANA, _KATAKANA = "\u3041-\u309f", "\u30a1-\u30fa\u30fc-\u30ff"
_HANGUL_AND_THAI = "\uac00-\ud7a3\u0e01-\u0e4e"
# Patterns with such wide classes are slow to compile, so that is left until one is needed.
_UNSPACED = f"[{_HAN}{_HIRAGANA}{_KATAKANA}{_HANGUL_AND_THAI}]"
_ONE_SCRIPT = f"([{_HAN}]+)|([{_HIRAGANA}]+)|([{_KATAKANA}]+)|([{_HANGUL_AND_THAI}]+)"
_WITHOUT_A_BASE = {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"}

_STOP_WORDS = """
a about after again all am an and any anything are as at be been before being but by can could d
did didn do does doesn don for from had has have he her here him his how i if in into is isn it its
ll m me my of on or our please re regarding s she should so some something t than that the their
them then there these they this those to us ve was wasn we were what when where which who whom why
will with would you your
"""
# Words that frame a question. They raise the rank of a match, but match nothing by themselves.
_FRAMING = """
agree agreed decide decided decision decisions discuss discussed ever find happen happened know last
learn learned mention mentioned recall remember said say talk talked tell think thought told
"""
_IRREGULAR = """
begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
child/children choose/chose/chosen forget/forgot/forgotten freeze/froze/frozen give/gave/given
hide/hid/hidden index/indices keep/kept lose/lost make/made meet/met pay/paid person/people run/ran
sell/sold send/sent spend/spent take/took/taken throw/threw/thrown write/wrote/written
"""
_CHINESE_STOP_WORDS = "为什么|為什麼|什么|什麼|怎么|怎麼|关于|關於|我们|我們|[我你的了吗嗎呢是何]"
_JAPANESE_STOP_WORDS = "について|ました|でした|ですか|ますか|です|ます|した|する|どう|から|まで"
_PARTICLES = "はがをにのでともへか"


class Terms(NamedTuple):
    """The search terms of a question, each a phrase of plain words.

    A record must contain one of `subject`. The `framing` terms only raise its rank.
    """

    subject: tuple[str, ...]
    framing: tuple[str, ...] = ()


def fold(text: str) -> str:
    """Return the text in lower case and without accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    bare = (_WITHOUT_A_BASE.get(each, each) for each in letters if not "\u0300" <= each <= "\u036f")
    return unicodedata.normalize("NFC", "".join(bare))


def spaced(text: str) -> str:
    """Prepare text for the index, putting `GAP` around characters of scripts without spaces.

    With the `GAP`s removed, the text reads as it did.
    """
    if text.isascii():
        return text
    # Wide and narrow forms of letters become the usual ones, and punctuation stays.
    text = re.sub(r"\w+", lambda word: unicodedata.normalize("NFKC", word[0]), text)
    return re.sub(_UNSPACED, rf"{GAP}\g<0>{GAP}", unicodedata.normalize("NFC", text))


def other_spellings(text: str) -> str:
    """Return the folded forms of the words that SQLite would not fold, to index as well.

    SQLite folds only the accents of Latin letters: not ß, ł or ά.
    """
    if text.isascii():
        return ""
    words = set(re.findall(r"\b\w*[ßæøđłœ\u0131\u0386-\u03ce\u0451]\w*", text.lower()))
    return " ".join(sorted(map(fold, words)))


def words_of(text: str) -> list[str]:
    """Split text into lower-case words of letters and digits."""

    def is_letter(character: str) -> bool:
        return unicodedata.category(character)[0] in "LNM"

    runs = groupby(unicodedata.normalize("NFKC", text).lower(), is_letter)
    return ["".join(run) for is_word, run in runs if is_word]


def terms_of(question: str) -> Terms:
    """Turn a question into search terms, leaving out stop words unless it has no others."""
    words = words_of(question)
    found = [term for word in words for term in _terms_in(word)]
    significant = [term for term in found if term not in _STOP_WORDS.split()]
    subject = [term for term in significant if term not in _FRAMING.split()]
    if not subject:
        return Terms(_distinct(significant or found))
    # A record with all of `fix-login` or `PROP-001` ranks above one that has only its parts.
    joined = (" ".join(parts) for each in question.split() if len(parts := words_of(each)) > 1)
    framing = [*(term for term in significant if term not in subject), *map(spaced, joined)]
    return Terms(_distinct(subject), _distinct(framing))


def names_in(question: str) -> tuple[str, ...]:
    """Return the parts of a question that could be a record's id, such as `fix-login`."""
    parts = [each.strip(_AROUND_A_NAME) for each in question.split()]
    return _distinct(each for each in parts if len(parts) == 1 or re.search(r"[\d_-]", each))


def exact_phrases(question: str) -> tuple[str, ...]:
    """Return the phrases that the asker probably copied: the whole question, and its codes.

    A code is a part such as `PROP-001`, `max_size`, `ENOSPC` or `KeyError`. `504` and `getUser` are
    codes only in a short question, since a sentence may as well have `100` or `GitHub`.
    """
    is_short = len(parts := question.split()) <= _SHORT_QUESTION
    pattern = f"{_CODE}|{_PERHAPS_A_CODE}" if is_short else _CODE
    codes = [each for each in parts if re.search(pattern, each)]
    return _distinct(filter(None, (spaced(" ".join(words_of(e))) for e in (question, *codes))))


def _distinct(terms: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(terms))[:_MOST_TERMS]


def _terms_in(word: str) -> Iterator[str]:
    if word.isascii():
        yield from (word, *_other_forms(word))
        return
    for index, part in enumerate(re.split(f"({_UNSPACED}+)", word)):
        if index % 2:
            yield from map(spaced, _guessed_words(part))
        elif part:
            yield from (part, fold(part)) if other_spellings(part) else (part,)


def _other_forms(word: str) -> Iterator[str]:
    """Yield the forms of an English word that SQLite's stemmer does not treat as the same."""
    if found := re.fullmatch(r"(\w{2,}(?:us|ias))(?:es)?", word):
        yield from (found[1], f"{found[1]}es")
    for forms in (each.split("/") for each in _IRREGULAR.split()):
        if word in (*forms, f"{forms[0]}s", f"{forms[0].removesuffix('e')}ing"):
            yield from forms


def _guessed_words(run: str) -> Iterator[str]:
    """Yield the likely words in a run of a script that has no spaces.

    There is no dictionary, so any two neighbouring characters may be a word.
    """
    yield run
    for han, hiragana, katakana, other in re.findall(_ONE_SCRIPT, run):
        if katakana:
            yield katakana
        elif hiragana:
            pieces = re.split(_JAPANESE_STOP_WORDS, hiragana)
            yield from (each for each in pieces if len(each.strip(_PARTICLES)) > 1)
        elif len(run) > 2 or han not in ("", run):
            for piece in filter(None, re.split(_CHINESE_STOP_WORDS, han or other)):
                yield from (piece[start : start + 2] for start in range(max(len(piece) - 1, 1)))
