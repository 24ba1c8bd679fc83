"""Reads the names and values in env files and other settings files, to look for secrets.

A value that programs read in different ways is given once for each reading.
"""

import re
from collections.abc import Iterator
from io import StringIO

from hermit.model.secrets.secret_values import REFERENCE

_SETTING = r"""(?mx)
    (?: (?:^|(?<=[\s{,:\#(\[$]))["']?([A-Za-z_][\w.-]{0,100})["']?[ \t]*(?:=>?|:(?![/\w]))
      | define\([ ]?["'](\w+)["'],  # PHP
      | (?<!\S)(password)[ ](?=[^\s=:]+[ \t]*$)  # .netrc
    )[ \t]*
    (?: "((?:[^"\\]|\\[\s\S]){0,16000}+)" | '([^']{0,16000}+)'
      | (?=(\S.{0,2000}))  # the search goes on within this, since a line may have more settings
    )"""
_ELEMENT = r"<([\w.-]{1,100})>([^<\n]+)</"
_DEFAULT = r"\$\{\w+:?[-=]([^${}]*)\}"  # as in ${DB_PASSWORD:-hunter22}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def variables_in(text: str, *, as_read: bool = False) -> Iterator[tuple[str, str]]:
    """Yield the names and values in an env file. With `as_read`, only those that a worker gets.

    Otherwise a line that is commented out counts, since it often holds a key that still works.
    """
    from dotenv.parser import parse_stream

    for name, value, (typed, _), is_unreadable in parse_stream(StringIO(text, newline=None)):
        if as_read:
            yield from [(name, value)] if name and value else ()
            continue
        if name and value:
            is_literal = re.match(r"[^=]*=\s*'", typed) is not None
            yield from ((name, each) for each in _readings(value, is_literal=is_literal))
            if value.startswith(("{", "[")):
                yield from settings_in(value)
        # The library passes over these, or reads them otherwise than a shell does.
        if is_unreadable or "\\" in typed or "#" in typed:
            yield from settings_in(typed)


def settings_in(text: str, *, is_code: bool = False) -> Iterator[tuple[str, str]]:
    """Yield the names and values in an INI, JSON, XML or YAML file, or in a program.

    In a program, only what stands in quotes is a value.
    """
    text = re.sub(r"\r\n?", "\n", text)
    for match in re.finditer(_SETTING, text):
        name, (in_double, in_single, bare) = match[1] or match[2] or match[3], match.groups()[3:]
        if in_single:
            yield name, in_single
        elif value := in_double or (bare and _unquoted(match, is_code)):
            yield from ((name, each) for each in _readings(value))
    yield from re.findall(_ELEMENT, text)


def _unquoted(setting: re.Match[str], is_code: bool) -> str:
    """Return the value of a setting that has no quotes, or nothing if it is an expression."""
    rest, before = setting[6], setting.string[max(setting.start() - 2, 0) : setting.start()]
    if not rest.startswith(("[", "{")) and (is_code or re.match(r"[\w.]+[(\[]", rest)):
        return ""
    if rest.startswith("[") and "]" in rest:
        return rest[: rest.rindex("]") + 1]
    is_one_of_several = setting[0].startswith('"') or before.rstrip(" ").endswith(("{", ","))
    return re.split(r"[,}]" if is_one_of_several else r"\s#", rest, maxsplit=1)[0].rstrip()


def _readings(value: str, *, is_literal: bool = False) -> set[str]:
    """Return a value as it is written, and as shells and Docker Compose expand it."""
    if is_literal:
        return {value}
    if re.fullmatch(REFERENCE, value):
        return set()
    unescaped = re.sub(r"\\(.)", lambda each: _ESCAPES.get(each[1], each[1]), value)
    return {value, unescaped, value.replace("$$", "$"), re.sub(_DEFAULT, r"\1", value)}
