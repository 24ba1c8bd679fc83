"""Finds secrets in text and redacts them. `secret_values` decides which values are secret."""

import base64
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from mmap import mmap
from typing import NamedTuple
from urllib.parse import quote, quote_plus

MARK = "[redacted]"
LONGEST_SECRET = 16_000  # a private key, in bytes
# A shorter value would match ordinary words and numbers.
_SHORTEST = 6
_SHORTEST_IN_CODE = 16
_SHORTEST_AS_A_WORD = 4
_SHORTEST_IN_BASE64 = 8
_ELLIPSIS = "…".encode()
_KEY_BEGINS = "-----BEGIN [A-Z ]*PRIVATE KEY-----"
_KEY_ENDS = "-----END [A-Z ]*PRIVATE KEY-----"
_KEY_LINES = r"(?:(?:[\s>]|\\[nr])*+(?:[\w+/=]{40,}|[\w+/=]+(?=(?:[\s>]|\\[nr])*-----END)))*"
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
IF_NO_SECRET = "if that is no secret, add its variable to `not_secret` in the config"
_SEPARATOR = "\0"  # no variable can hold it
# Two labels of a `Secret`.
ANYWHERE, IN_A_LOGIN = "*", "://"
COMMITTED = "committed"


class Secret(NamedTuple):
    """A secret value, with the variable that it is from and the places where it is redacted.

    Secrets are passed around as strings, in the form that `packed` gives. A bare value is a valid
    packed secret too.
    """

    value: str
    variable: str = ""  # the name that messages and `not_secret` know it by
    # Where the value is redacted:
    # - A variable's name: where it is assigned to that name, however short it is. Also elsewhere,
    #   unless it could be an ordinary word or number.
    # - IN_A_LOGIN: the same, with `user:value@host` in place of the assignment.
    # - ANYWHERE: everywhere.
    # - Empty: everywhere, but in code only if it is long.
    label: str = ""
    # COMMITTED, if the project's files have it already. Then it does not count in code.
    committed: str = ""
    # Lines, each the start of a path in which the value names a folder, and so does not count.
    folders: str = ""

    @property
    def packed(self) -> str:
        return _SEPARATOR.join(self)

    @classmethod
    def unpack(cls, packed: str) -> "Secret":
        return cls(*packed.rsplit(_SEPARATOR, 4))

    @property
    def is_a_word(self) -> bool:
        """Return whether the value is redacted everywhere, although it is a plain word."""
        return self.label == ANYWHERE and re.fullmatch(r"[A-Za-z_]+", self.value) is not None


class _Rule(NamedTuple):
    """One way in which a secret can appear."""

    beginnings: tuple[bytes, ...]  # every match starts with one of these
    pattern: bytes  # its one group is the part to hide
    hidden: bytes = b""  # that part, if it is always the same

    @property
    def is_literal(self) -> bool:
        """Return whether the rule matches just one fixed string."""
        return self.beginnings == (self.hidden,)


class Redactor:
    """Finds the given secrets, each a packed `Secret`, and text in the shape of well-known keys.

    With `for_code`, shapes are not looked for, and fewer short values count: code has made-up keys
    in its tests, and words that are also the value of a setting. With `for_display`, a private key
    ends where its base64 does, so that a line which only looks like its start hides no command.
    """

    def __init__(
        self, secrets: Iterable[str], *, for_code: bool = False, for_display: bool = False
    ) -> None:
        self._variables: dict[_Rule, set[str]] = {}
        self._for_code, self._for_display = for_code, for_display
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        """Look for these secrets too, from now on."""
        for_code, for_display = self._for_code, self._for_display
        vars(self).pop("_values", None)  # it is cached
        for secret in map(Secret.unpack, secrets):
            outside = "".join(f"(?<!{re.escape(each)})" for each in secret.folders.splitlines())
            for rule in () if for_code and secret.committed else _rules_for(secret, for_code):
                rule = rule._replace(pattern=_encoded(outside) + rule.pattern)
                self._variables.setdefault(rule, set()).add(secret.variable)
        self._rules = [*(() if for_code else _shape_rules(for_display)), *self._variables]
        self._beginnings = {
            (each, rule.is_literal) for rule in self._rules for each in rule.beginnings
        }
        self.knows_any = bool(self._rules)

    def clean(self, text: str) -> str:
        """Return the text with each secret replaced by `[redacted]`."""
        return self.clean_bytes(_encoded(text)).decode(errors="surrogatepass")

    def clean_bytes(self, content: bytes, *, before: bytes = b"") -> bytes:
        """Return the content with each secret redacted. `before` is the text that preceded it."""
        content, parts, at = before + content, [], len(before)
        for start, end in self._spans(content):
            if end > at:
                parts += [content[at:start], MARK.encode()]
                at = end
        return b"".join([*parts, content[at:]])

    def finds_in(self, content: bytes | mmap) -> bool:
        """Return whether `content` holds a secret."""
        return any(self._matches(content))

    def would_change(self, content: bytes) -> bool:
        """Return whether `content` holds a secret, or the start of one that was shortened."""
        return self.finds_in(content) or any(self._cut_short(content))

    def found_in(self, content: bytes | mmap) -> set[bytes]:
        """Return the secrets that `content` holds."""
        return {match[1] for match in self._matches(content)}

    def variables_of(self, found: Collection[bytes]) -> list[str]:
        """Return the names of the variables that secrets are from, as `found_in` gave them."""
        rules = (rule for rule in self._variables if rule.hidden in found)
        return sorted({name for rule in rules for name in self._variables[rule] if name})

    def first_new(self, content: bytes, old: set[bytes]) -> int | None:
        """Return where the first secret that is not among `old` starts, if there is one."""
        new = (match.start(1) for match in self._matches(content) if match[1] not in old)
        return min(new, default=None)

    def settled_length(self, content: bytes) -> int:
        """Return how many leading bytes can be redacted now, whatever content follows them."""
        line = max(content.rfind(b"\n") + 1, len(content) - LONGEST_SECRET)
        starts = [len(content), *self._unfinished(content, line)]
        for match in sorted(self._matches(content), key=lambda match: -match.start()):
            is_open = match.end() == len(content) and len(match[0]) < LONGEST_SECRET
            if is_open or match.start() < min(starts) < match.end():
                starts.append(match.start())
        return min(starts)

    def _unfinished(self, content: bytes, line: int) -> Iterator[int]:
        """Yield where a secret may have begun in the last line, which starts at `line`."""
        last = content[line:]
        for beginning, is_literal in self._beginnings if last else ():
            if not is_literal and (at := content.find(beginning, line)) >= 0:
                yield at
            if length := _overlap(last, beginning):
                yield len(content) - length

    def _matches(self, content: bytes | mmap) -> Iterator[re.Match[bytes]]:
        for rule in self._rules:
            # Far quicker than the pattern, which is then seldom compiled.
            for each in rule.beginnings:
                if _contains(content, each):
                    yield from re.finditer(rule.pattern, content)
                    break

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
        """Yield the spans of secrets that were truncated, and end in an ellipsis."""
        for cut in re.finditer(_ELLIPSIS, content):
            for value in self._values:
                before = content[max(cut.start() - len(value), 0) : cut.start()]
                length = _overlap(before, value)
                if length >= _SHORTEST and not _is_ordinary(value[:length]):
                    yield cut.start() - length, cut.start()

    @cached_property
    def _values(self) -> list[bytes]:
        return [each for each, is_literal in self._beginnings if is_literal]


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


def describe(variables: Sequence[str]) -> str:
    """Return the words for a secret in a message: its variables, and never its value."""
    return f"a secret (from {', '.join(variables[:3])})" if variables else "a secret"


def _shape_rules(for_display: bool) -> Iterator[_Rule]:
    key = _KEY_LINES if for_display else rf"[\s\S]*?(?:{_KEY_ENDS}|\Z)"
    yield _Rule((b"-----BEGIN ",), f"({_KEY_BEGINS}{key})".encode())
    for beginnings, rest in _KNOWN_SHAPES:
        pattern = rf"{_WORD_BEGINS}((?:{'|'.join(beginnings)}){rest})"
        yield _Rule(tuple(map(str.encode, beginnings)), pattern.encode())


def _rules_for(secret: Secret, for_code: bool) -> Iterator[_Rule]:
    lines = [line.strip() for line in secret.value.splitlines() if line.strip()]
    label = secret.label if len(lines) == 1 else ""
    for line in lines:
        if line.startswith("-----") and line.endswith("-----"):
            continue  # it frames every key and certificate
        is_unusual = bool(label) and not _is_ordinary(_encoded(line))
        counts_anywhere = is_unusual or label == ANYWHERE or not (label or for_code)
        if len(line) >= _SHORTEST_IN_CODE or (len(line) >= _SHORTEST and counts_anywhere):
            is_word = for_code and not is_unusual and len(line) < _SHORTEST_IN_CODE
            around = (r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9])") if is_word else ("", "")
            yield from (_rule(each, *around) for each in _spellings(line))
            yield from map(_rule, _encodings(line))
            continue
        for each in _spellings(line):
            if is_unusual and len(line) >= _SHORTEST_AS_A_WORD and not for_code:
                yield _rule(each, _WORD_BEGINS, r"(?!\w)")
            if label == IN_A_LOGIN:
                yield _rule(each, ":", "@")._replace(beginnings=(b":" + each + b"@",))
            elif label and label != ANYWHERE:
                assigned = _rule(each, f"{_WORD_BEGINS}{re.escape(label)}{_ASSIGNS}", _VALUE_ENDS)
                yield assigned._replace(beginnings=(_encoded(label),))


def _rule(value: bytes, before: str = "", after: str = "") -> _Rule:
    pattern = b"%b(%b)%b" % (_encoded(before), re.escape(value), _encoded(after))
    return _Rule((value,), pattern, value)


def _spellings(value: str) -> set[bytes]:
    """Return a value as it is, and as it stands in JSON, in an address and in HTML."""
    in_json = (json.dumps(value, ensure_ascii=only)[1:-1] for only in (False, True))
    in_address = (quote(_encoded(value), ""), quote_plus(_encoded(value)))
    in_html = value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return set(map(_encoded, (value, *in_json, *in_address, in_html)))


def _encodings(value: str) -> Iterator[bytes]:
    """Yield what a value always becomes in UTF-16, and in base64 whatever stands around it."""
    yield value.encode("utf-16-le", "surrogatepass").removesuffix(b"\0")  # so also big-endian
    data = _encoded(value)
    for start in range(3) if len(data) >= _SHORTEST_IN_BASE64 else ():
        # A character holds six bits, and those at both ends share theirs with other bytes.
        first, last = -(-start * 8 // 6), (start + len(data)) * 8 // 6
        yield base64.b64encode(bytes(start) + data)[first:last]


def _is_ordinary(value: bytes) -> bool:
    """Return whether a value is words or a number, which other text could well hold too."""
    return re.fullmatch(rb"[A-Z]?[a-z]*(?:[-_ .:/][A-Z]?[a-z]*)*|[A-Z_]+|[\d.]+", value) is not None


def _contains(content: bytes | mmap, part: bytes) -> bool:
    """Return whether `part` is in the content.

    A search for one byte is many times quicker, so it first skips to where `part` could begin.
    """
    start = content.find(part[:1], 0)
    return start >= 0 and content.find(part, start) >= 0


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
