"""Turns a YAML file into a record, or into a problem that names its line and its fix."""

import re
import shlex
from dataclasses import fields
from datetime import tzinfo
from typing import Any, TypeVar

from hermit.model.cards.card import Card
from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields import field_types
from hermit.model.fields.field_types import FieldType, Key, keys_of
from hermit.model.fields.schema import schema_of
from hermit.model.flows.flow import Parameter, Step
from hermit.model.proposals.proposal import Proposal, ProposedSettings
from hermit.model.settings.profile import Profile
from hermit.store.scan.cache import shared
from hermit.store.yaml.own_keys import check_own_key, is_own_use
from hermit.store.yaml.rendering import inline
from hermit.store.yaml.splice import value_of
from hermit.store.yaml.tree import LINE_END, MAX_VALUES, UNINDENT_REPLY, Document, Node

R = TypeVar("R")

_LONGEST_WORD = 1000
_COMMANDS = ("run", "verify", "setup", "precheck", "poll", "stream")
_PATHS = ("workspace", "project", "path", "directory")
# These may be given as a name with nothing after its colon.
_NAMED_ALONE = (Parameter, Step)
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "more than", "maximum": "at most"}
_SHELL_SYNTAX = re.compile(r"[|&;<>$`*?~\n]|^\w+=")
# A comma inside brackets belongs to its word, as in `Bash(cut -d,:*)` or `*.{c,h}`.
_WORD = re.compile(r"(?:\([^()]*\)|\{[^{}]*\}|[^,])+")


def read_record(record: type[R], document: Document, zone: tzinfo | None) -> R:
    """Build and check a record from a document, or raise `Unreadable`."""
    values = read_values(record, document, zone)
    _require(record, values, 1)
    result = record(**values)
    # A record's `check` says what is wrong with its keys taken together.
    if check := getattr(result, "check", None):
        check()
    return result


def read_values(
    record: type, document: Document, zone: tzinfo | None, *, in_part: bool = False
) -> dict[str, Any]:
    """Return the values that a document gives, whether or not they make a whole record.

    With `in_part`, a group that lacks a required key is no error, and is read as None.
    """
    root = document.root
    if root is None or root.is_null:
        return {}
    if root.pairs is None:
        example = next(iter(keys_of(record)))
        message = f"write `key: value` lines, with a space after the colon, like `{example}: …`"
        raise Unreadable(message, root.line)
    return _Reader(document, zone, in_part=in_part).values(record, root)


def read_argument(record: type, name: str, typed: str, zone: tzinfo | None) -> Any:
    """Parse one key's value from a command line. As in a file, an empty one means the default."""
    declared = keys_of(record)[name]
    form = declared.form
    if not typed.strip():
        if declared.required:
            raise Refusal(f"the {name} must not be empty")
        return declared.default
    try:
        typed.encode()
        if isinstance(form, field_types.ListOf):
            return _words(form.item, typed, zone)
        value = _parse(form, typed, zone)
        _check_bounds(record, name, declared, value)
    except UnicodeEncodeError:
        raise Refusal(f"the {name} is not UTF-8 text; check your terminal's encoding") from None
    except Unreadable as error:
        raise Refusal(f"{name}: {error}") from None
    return value


def _words(form: FieldType, typed: str, zone: tzinfo | None) -> tuple[Any, ...]:
    words = [word for word in _WORD.findall(typed) if word.strip()]
    if len(words) > MAX_VALUES:
        raise Unreadable(f"more than {MAX_VALUES:,} values; make it smaller")
    return tuple(_parse(form, word, zone) for word in words)


def _parse(form: FieldType, typed: str, zone: tzinfo | None) -> Any:
    if len(typed) > _LONGEST_WORD and not isinstance(form, field_types.Text):
        raise Unreadable(f"must be {form.expects}, of at most {_LONGEST_WORD:,} characters")
    return form.parse(typed, zone)


def _missing(record: type, values: dict[str, Any]) -> str | None:
    required = (name for name, declared in keys_of(record).items() if declared.required)
    return next((name for name in required if name not in values), None)


def _require(record: type, values: dict[str, Any], line: int) -> None:
    if name := _missing(record, values):
        raise Unreadable(f"`{name}:` is missing or empty; add it", line)


class _Reader:
    """Converts a document's nodes to the types that a record's keys declare."""

    def __init__(self, document: Document, zone: tzinfo | None, *, in_part: bool = False) -> None:
        self._document, self._in_part = document, in_part
        self._zone = zone

    def values(self, record: type, node: Node) -> dict[str, Any]:
        """Return a record's fields from a mapping, with the user's own keys and each key's line."""
        known = keys_of(record)
        values: dict[str, Any] = {}
        lines: dict[str, int] = {}
        own: dict[str, str] = {}
        for key, value in node.pairs or []:
            name = _name_of(key).lower()
            if name in lines:
                message = f"`{name}` is already given on line {lines[name]}; keep one of them"
                raise Unreadable(message, key.line)
            lines[name] = key.line
            if name not in known:
                check_own_key(record, name, key.line)
            if name not in known or (is_own_use(record, name, value) and not value.is_null):
                end = key.end if value.is_blank else value.end
                own[key.text or ""] = self._document.text[key.start : end].rstrip()
            elif (read := self._key(record, name, key, value)) is not None:
                values[name] = read
        extras = {"own": own or shared(()), "lines": shared(tuple(lines.items()))}
        return values | {f.name: extras[f.name] for f in fields(record) if f.name in extras}

    def _key(self, record: type, name: str, key: Node, value: Node) -> Any:
        declared = keys_of(record)[name]
        if record in (Card, Proposal) and name == "log":
            return self._log(declared.form, value)
        try:
            self._check_nothing_dropped(declared.form, value, key)
            _check_as_meant(name, key, value, self._document.text)
            empty = value.text is not None and not value.text.strip()
            if empty or (value.is_null and not declared.required):
                return None
            if record is Profile and name == "command" and value.text:
                return _command_words(value.text)
            read = self._value(declared.form, value)
            if record is Profile and name == "pass_env":
                _check_variables(read)
            _check_bounds(record, name, declared, read)
        except Unreadable as error:
            raise Unreadable(f"`{name}`: {error}", max(error.line, key.line)) from None
        return read

    def _log(self, form: FieldType, node: Node) -> Any:
        """Read a log, or return `None` if it is damaged.

        A damaged log is not reported as a problem, since it is restored from the last commit.
        """
        for item in node.items or []:
            if [(key.text or "").lower() for key, _ in item.pairs or []] == ["reply"]:
                raise Unreadable(UNINDENT_REPLY, item.line)
        try:
            return None if node.is_null else self._value(form, node)
        except Unreadable:
            return None

    def _value(self, form: FieldType, node: Node) -> Any:
        self._check_nothing_dropped(form, node, node)
        if isinstance(form, field_types.TextOrList) and node.items is None:
            return self._value(form.item, node)
        if isinstance(form, field_types.ListOf):
            return self._list(form.item, node)
        if isinstance(form, field_types.Nested) and form.record in _NAMED_ALONE and node.is_null:
            return form.record()
        if isinstance(form, ProposedSettings) and node.pairs is not None:
            return self._settings(form.item, node.pairs)
        if isinstance(form, field_types.MapOf) and node.pairs is not None:
            return self._map(form.item, node.pairs)
        if isinstance(form, field_types.Nested) and node.pairs is not None:
            values = self.values(form.record, node)
            if self._in_part and _missing(form.record, values):
                return None
            _require(form.record, values, node.line)
            return form.record(**values)
        if node.text is None:
            found = "a list" if node.items is not None else "`key: value` pairs"
            fix = "; put quotes around it" if isinstance(form, field_types.Text) else ""
            raise Unreadable(f"must be {form.expects}, but YAML reads {found}{fix}", node.line)
        try:
            return _parse(form, node.text, self._zone)
        except Unreadable as error:
            raise Unreadable(str(error), node.line) from None

    def _list(self, form: FieldType, node: Node) -> tuple[Any, ...]:
        if node.items is not None:
            return tuple(self._value(form, item) for item in node.items if not item.is_blank)
        if node.is_plain and isinstance(form, field_types.Word | field_types.Choice):
            return _words(form, node.text or "", self._zone)
        return (self._value(form, node),)

    def _map(self, form: FieldType, pairs: list[tuple[Node, Node]]) -> dict[str, Any]:
        read = {}
        for key, value in pairs:
            name = _name_of(key)
            if name in read:
                raise Unreadable(f"`{name}` is given twice; keep one of them", key.line)
            self._check_nothing_dropped(form, value, key)
            try:
                read[name] = self._value(form, value)
            except Unreadable as error:
                raise Unreadable(f"`{name}`: {error}", error.line) from None
        return read

    def _settings(self, form: FieldType, pairs: list[tuple[Node, Node]]) -> dict[str, str]:
        """Read a proposal's settings as dotted keys. Groups may be written as in the config."""
        read: dict[str, str] = {}
        for key, value in pairs:
            name = _name_of(key)
            self._check_nothing_dropped(form, value, key)
            if value.pairs is not None:
                inner = self._settings(form, value.pairs)
                found = {f"{name}.{below}": typed for below, typed in inner.items()}
            elif value.text is None:
                found = {name: inline(value_of(value))}
            else:
                found = {name: "" if value.is_null else value.text}
            if twice := found.keys() & read.keys():
                raise Unreadable(f"`{min(twice)}` is given twice; keep one of them", key.line)
            read |= found
        return read

    def _check_nothing_dropped(self, form: FieldType, node: Node, key: Node) -> None:
        """Reject a value from which YAML drops typed text, as a tag, an anchor or a comment."""
        fix = "put quotes around the whole value"
        if node.tag and node.tag != "tag:yaml.org,2002:str":
            raise Unreadable(f"YAML drops the `!` at the start; {fix}", key.line)
        if node.anchor and node.anchor not in self._document.aliased:
            raise Unreadable(f"YAML drops `&{node.anchor}`; {fix}", key.line)
        if not node.is_plain or (node.is_blank and key is node):
            return
        prose = isinstance(form, field_types.Text)
        if node.is_blank and (prose or isinstance(form, field_types.ListOf)):
            dropped = _AFTER_COLON.match(self._document.text, key.end)
        elif prose:
            dropped = _AFTER_TEXT.match(self._document.text, node.end)
        else:
            return
        if dropped:
            line = key.line if node.is_blank else node.line
            message = f"YAML drops `{dropped[1][:20]}` as a comment; {fix}, or a space after the #"
            raise Unreadable(message, line)


_AFTER_TEXT = re.compile(r"[ \t]+(#+[^\s#]\S*)")
_AFTER_COLON = re.compile(r"[ \t]*:[ \t]+(#+[^\s#]\S*)")


def _name_of(key: Node) -> str:
    if key.text is None or key.is_blank:
        raise Unreadable("a key must be a word; put quotes around this text", key.line)
    if key.text == "<<":
        raise Unreadable("`<<` is not supported; write the keys out", key.line)
    return key.text


def _check_as_meant(name: str, key: Node, value: Node, text: str) -> None:
    """Reject the forms that YAML reads without complaint, but not as their author means them."""
    if name in _COMMANDS and "\0" in (value.text or ""):
        raise Unreadable("YAML reads `\\0` as a NUL; use single quotes around it", key.line)
    if not value.is_plain:
        return
    if name in _PATHS and value.text == "~":
        raise Unreadable("YAML reads `~` as nothing; write `~/` for your home folder", key.line)
    starts_below = name in _COMMANDS and value.line > key.line and not value.is_blank
    if starts_below and LINE_END.search(text, value.start, value.end):
        fix = f"write `{name}: |` to keep them apart"
        raise Unreadable(f"YAML joins these lines into one command; {fix}", key.line)


def _command_words(typed: str) -> tuple[str, ...]:
    """Split a profile's command into words. No shell runs it, so it must not need one."""
    if _SHELL_SYNTAX.search(typed.strip()):
        fix = "write a list, such as [sh, -c, 'COMMAND']"
        raise Unreadable(f"this needs a shell, and none is started; {fix}")
    try:
        return tuple(shlex.split(typed))
    except ValueError:
        raise Unreadable("a quote is not closed; write a list: [PROGRAM, ARGUMENT]") from None


def _check_variables(names: tuple[str, ...]) -> None:
    for name in names:
        if re.search(r"[\s=$,]", name):
            raise Unreadable("give only the variables' names, as in [NAME, OTHER_NAME]")


def _check_bounds(record: type, name: str, declared: Key, value: Any) -> None:
    if not declared.bounds:
        return
    from jsonschema import Draft202012Validator

    schema = schema_of(record, as_typed=False)["properties"][name]
    for error in Draft202012Validator(schema).iter_errors(declared.form.to_json(value)):
        if isinstance(declared.form, field_types.Duration):
            bound = f"{_BOUNDS[str(error.validator)]} {error.validator_value} s"
            raise Unreadable(f"must be {bound}, or be left out")
        raise Unreadable(error.message)
