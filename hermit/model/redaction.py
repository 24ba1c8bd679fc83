"""Finding secrets in text, and replacing them. `secret_values` says which values are secret."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from mmap import mmap
from typing import NamedTuple
from urllib.parse import quote

MARK = "[redacted]"
LONGEST_SECRET = 16_000  # a private key, in bytes
# A shorter value would match ordinary words and numbers.
_SHORTEST = 6
_SHORTEST_IN_CODE = 16
_SHORTEST_AS_A_WORD = 4
_ELLIPSIS = "…".encode()
_KEY_BEGINS = "-----BEGIN [A-Z ]*PRIVATE KEY-----"
_KEY_ENDS = "-----END [A-Z ]*PRIVATE KEY-----"
# Each is the ways in which a well-known kind of key can begin, and the pattern of its rest.
_KNOWN_SHAPES = [
    (("sk-ant-", "sk-proj-"), r"[\w-]{16,}"),
    (("sk-",), r"[A-Za-z0-9]{32,}"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"\w{20,}"),
    (("glpat-",), r"[\w-]{20,}"),
    (("xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-"), r"[\w-]{10,}"),
    (("AKIA", "ASIA"), r"[A-Z0-9]{16}\b"),
    (("AIza",), r"[\w-]{35}"),
    (("sk_live_", "rk_live_"), r"\w{16,}"),
]
# A letter may stand before a word if it ends a colour code, or an escape such as `\n`.
_WORD_BEGINS = r"(?:(?<!\w)|(?<=\dm)|(?<=\[m)|(?<=\\[nrt]))"
_ASSIGNS = r"""\\?["']?[ \t]{0,8}[=:][ \t]{0,8}\\?["']?"""
_VALUE_ENDS = r"(?![\w(\[-]|\.\w)"
_NAME_ENDS = "\0"  # no variable can hold it


def assignment(name: str, value: str) -> str:
    """Return the secret that is `value` wherever it is assigned to `name`, however short it is.

    It is also found by itself, unless it is short and could be an ordinary word or number.
    """
    return f"{name}{_NAME_ENDS}{value}"


def name_and_value(secret: str) -> tuple[str, str]:
    """Return the two parts of an `assignment`. Any other secret has an empty name."""
    name, _, value = secret.rpartition(_NAME_ENDS)
    return name, value


def password_in_url(value: str) -> str:
    """Return the secret that is `value` wherever it stands as the password of an address."""
    return assignment("://", value)


class _Rule(NamedTuple):
    """One way in which a secret can appear."""

    beginnings: tuple[str, ...]  # every match starts with one of these
    pattern: str  # its one group is the part to hide
    is_literal: bool = False  # the match is no longer than its beginning


class Redactor:
    """Finds the given secrets, and text in the shape of well-known keys.

    A secret is a value, or an `assignment`. With `for_code`, shapes are not looked for, and a short
    value counts only if an assignment names it: code has made-up keys in its tests, and ordinary
    words that are also someone's password.
    """

    def __init__(self, secrets: Iterable[str], *, for_code: bool = False) -> None:
        rules = {rule for secret in secrets for rule in _rules_for(secret, for_code)}
        longest_first = sorted(rules, key=lambda rule: (-len(rule.beginnings[0]), rule))
        self._rules = [*(() if for_code else _shape_rules()), *longest_first]
        self._beginnings = {
            _encoded(each): rule for rule in self._rules for each in rule.beginnings
        }
        self.knows_any = bool(self._rules)

    def clean(self, text: str) -> str:
        """Return the text with a mark in the place of each secret."""
        return self.clean_bytes(_encoded(text)).decode(errors="surrogatepass")

    def clean_bytes(self, content: bytes, *, before: bytes = b"") -> bytes:
        """Return the content with a mark in the place of each secret. It follows on `before`."""
        content, parts, at = before + content, [], len(before)
        for start, end in self._spans(content):
            if end > at:
                parts += [content[at:start], MARK.encode()]
                at = end
        return b"".join([*parts, content[at:]])

    def finds_in(self, content: bytes | mmap) -> bool:
        """Return whether `content` holds a secret."""
        return any(self._matches(content))

    def found_in(self, content: bytes | mmap) -> set[bytes]:
        """Return the secrets that `content` holds."""
        return {match[1] for match in self._matches(content)}

    def first_new(self, content: bytes, old: set[bytes]) -> int | None:
        """Return where the first secret that is not among `old` starts, if there is one."""
        new = (match.start(1) for match in self._matches(content) if match[1] not in old)
        return min(new, default=None)

    def settled_length(self, content: bytes) -> int:
        """Return how much of `content` holds no secret that more content could still complete."""
        line = max(content.rfind(b"\n") + 1, len(content) - LONGEST_SECRET)
        starts = [len(content), *self._unfinished(content, line)]
        for match in sorted(self._matches(content), key=lambda match: -match.start()):
            is_open = match.end() == len(content) and len(match[0]) < LONGEST_SECRET
            if is_open or match.start() < min(starts) < match.end():
                starts.append(match.start())
        return min(starts)

    def _unfinished(self, content: bytes, line: int) -> Iterator[int]:
        """Yield where a secret may have begun in the last line, which starts at `line`."""
        for beginning, rule in self._beginnings.items():
            if not rule.is_literal and (at := content.find(beginning, line)) >= 0:
                yield at
            if length := _overlap(content[line:], beginning):
                yield len(content) - length

    def _matches(self, content: bytes | mmap) -> Iterator[re.Match[bytes]]:
        for rule in self._rules:
            # Far quicker than the pattern, which is then seldom compiled.
            if any(content.find(_encoded(each), 0) >= 0 for each in rule.beginnings):
                yield from re.finditer(_encoded(rule.pattern), content)

    def _spans(self, content: bytes) -> list[tuple[int, int]]:
        """Return the parts to hide, in order. Secrets that overlap make one part."""
        found = [*(match.span(1) for match in self._matches(content)), *self._cut_short(content)]
        spans: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if spans and start < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
            else:
                spans.append((start, end))
        return spans

    def _cut_short(self, content: bytes) -> Iterator[tuple[int, int]]:
        """Yield the first parts of values that were cut by a shortening of the text."""
        for cut in re.finditer(_ELLIPSIS, content):
            for value in self._values:
                before = content[max(cut.start() - len(value), 0) : cut.start()]
                length = _overlap(before, value)
                if length >= _SHORTEST and not _is_ordinary(value[:length]):
                    yield cut.start() - length, cut.start()

    @cached_property
    def _values(self) -> list[bytes]:
        return [each for each, rule in self._beginnings.items() if rule.is_literal]


class StreamRedactor:
    """Redacts output that comes in pieces, so that a secret may be split between two."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._held_back = b""
        self._before = b""  # the last bytes that were given out, which decide where a word begins

    def feed(self, data: bytes) -> bytes:
        """Return as much of the output as can be shown so far."""
        self._held_back += data
        settled = self._redactor.settled_length(self._before + self._held_back)
        return self._give_out(max(settled - len(self._before), 0))

    def flush(self) -> bytes:
        """Return what was held back, now that nothing follows it."""
        rest, self._before = self._give_out(len(self._held_back)), b""
        return rest

    def _give_out(self, length: int) -> bytes:
        content, self._held_back = self._held_back[:length], self._held_back[length:]
        before, self._before = self._before, (self._before + content)[-2:]
        return self._redactor.clean_bytes(content, before=before)


def _shape_rules() -> Iterator[_Rule]:
    yield _Rule(("-----BEGIN ",), rf"({_KEY_BEGINS}[\s\S]*?(?:{_KEY_ENDS}|\Z))")
    for beginnings, rest in _KNOWN_SHAPES:
        yield _Rule(beginnings, rf"{_WORD_BEGINS}((?:{'|'.join(beginnings)}){rest})")


def _rules_for(secret: str, for_code: bool) -> Iterator[_Rule]:
    name, value = name_and_value(secret)
    lines = [line.strip() for line in value.splitlines() if line.strip()]
    for line in lines:
        if line.startswith("-----") and line.endswith("-----"):
            continue  # it frames every key and certificate
        is_unusual = len(lines) == 1 and bool(name) and not _is_ordinary(_encoded(line))
        shortest = _SHORTEST_IN_CODE if (for_code or name) and not is_unusual else _SHORTEST
        for spelling in {
            line,
            json.dumps(line, ensure_ascii=False)[1:-1],
            quote(_encoded(line), ""),
        }:
            escaped = re.escape(spelling)
            if len(line) >= shortest:
                yield _Rule((spelling,), f"({escaped})", is_literal=True)
                continue
            if is_unusual and len(line) >= _SHORTEST_AS_A_WORD and not for_code:
                yield _Rule((spelling,), rf"{_WORD_BEGINS}({escaped})(?!\w)", is_literal=True)
            if name == "://":
                yield _Rule((name,), rf"://[^\s:/@]*:({escaped})@")
            elif name and len(lines) == 1:
                label = rf"{_WORD_BEGINS}{re.escape(name)}{_ASSIGNS}"
                yield _Rule((name,), f"{label}({escaped}){_VALUE_ENDS}")


def _is_ordinary(value: bytes) -> bool:
    """Return whether a value is words or a number, which other text could well hold too."""
    return re.fullmatch(rb"[A-Z]?[a-z]*(?:[-_ .:/][A-Z]?[a-z]*)*|[A-Z_]+|[\d.]+", value) is not None


def _overlap(text: bytes, value: bytes) -> int:
    """Return the length of the longest start of `value` that `text` ends with."""
    at = max(len(text) - len(value), 0)
    while (at := text.find(value[:1], at)) >= 0:
        if value.startswith(text[at:]):
            return len(text) - at
        at += 1
    return 0


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
