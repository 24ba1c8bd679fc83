"""Helpers that clean, shorten and quote text for messages and briefs."""

import re
from json import detect_encoding

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_UNUSUAL = re.compile(r"[^\n\t -~]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def decoded(data: bytes, errors: str = "replace") -> str:
    """Return a file's text, whether it was saved as UTF-8, UTF-16 or UTF-32."""
    return data.decode(detect_encoding(data), errors)


def printable(text: str) -> str:
    """Return `text` without the escape sequences and control characters that a terminal obeys."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text))


def head(text: str, limit: int) -> str:
    """Return the start of `text`, in at most `limit` characters, with `…` where it was cut."""
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def tail(text: str, limit: int) -> str:
    """Return the end of `text`, in at most `limit` characters, with `…` where it was cut."""
    return text if len(text) <= limit else "…" + text[-(limit - 1) :].lstrip()


def short_path(path: str, limit: int = 160) -> str:
    """Return `path`, with its middle left out if it is so long that it would bury a message."""
    return path if len(path) <= limit else f"{path[: limit - 41]}…{path[-40:]}"


def one_line(text: str, limit: int = 1000) -> str:
    """Return `text` as one printable line of at most `limit` characters."""
    return head(" ".join(printable(text).split()), limit)


def last_line(text: str) -> str:
    """Return the last line of `text` that is not blank."""
    return text.strip().rpartition("\n")[2].strip()


def share(fraction: float | None) -> str:
    """Return a fraction as a percentage, or `-` if there is none."""
    return "-" if fraction is None else f"{fraction:.0%}"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun in the right form, such as `1 card` or `3 cards`."""
    plural = "es" if noun.endswith("ch") else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def byte_size(count: float) -> str:
    """Return a number of bytes in a readable unit, such as `12 MB`."""
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:,.1f} GB"


def quoted(text: str) -> str:
    """Return `text` as a Markdown quote.

    Every line is marked, so that none can pass for a heading or for someone else's comment.
    """
    return "\n".join(f"> {line}" for line in text.strip().splitlines())


def escape_invisible(diff: str) -> str:
    """Return a diff with its control and invisible characters escaped.

    The operator accepts the whole diff, so a terminal must not hide or obey any part of it.
    """
    text = diff.replace("\r\n", "\n")
    if not _UNUSUAL.search(text):
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def flag_of(parameter: str) -> str:
    """Return the flag that invoke makes of a parameter's name."""
    name = parameter.strip("_").replace("_", "-")
    return f"-{name}" if len(name) == 1 else f"--{name}"
