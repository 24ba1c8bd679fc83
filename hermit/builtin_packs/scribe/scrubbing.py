"""Removes local paths and credentials from text before it is published."""

import re
from collections.abc import Iterable

_PATH, _SECRET = "[local path]", "[redacted]"
_PART = r"""[^\s"'`<>|,;:()\[\]{}]"""
_START = r"(?:file://|~[\w-]*/|\$\{?HOME\}?/|[A-Za-z]:[\\/]|\\\\\w|/[\w.@-]+/)"
_SECRET_NAME = r"(?:token|secret|passw(?:or)?d|api[_-]?key|[_-]key|credentials?)"
_RULES = [
    (r"(?<=://)[^\s/]{1,500}@", f"{_SECRET}@"),
    (r"(?i)\b((?:bearer|basic) +)(?=[\w.~+/-]*[\d=])[\w.~+/=-]{12,}", rf"\1{_SECRET}"),
    (
        rf"""(?i)({_SECRET_NAME}["']? ?[=:] ?)(?:"[^"\n]+"|'[^'\n]+'|[^\s&]{{6,}})""",
        rf"\1{_SECRET}",
    ),
    (r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+", _SECRET),
    # In quotes, a path may have spaces.
    (rf"""(["'`]){_START}[^"'`\n]*\1""", rf"\1{_PATH}\1"),
    (rf"(?<![\w/.\]]){_START}(?:\\ |{_PART})*(?<!\.)", _PATH),
]


def scrub(text: str, folders: Iterable[str]) -> str:
    """Return the text with local paths and anything that looks like a credential replaced.

    `folders` are known to be local, so they are found anywhere in the text, even with spaces in
    them.
    """
    for folder in sorted(folders, key=len, reverse=True):
        if folder.count("/") > 1:  # a shorter one, such as /root, may be part of an address
            text = re.sub(rf"{re.escape(folder)}{_PART}*(?<!\.)", _PATH, text)
    for pattern, replacement in _RULES:
        text = re.sub(pattern, replacement, text)
    return text
