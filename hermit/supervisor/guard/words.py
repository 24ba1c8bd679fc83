"""Expands shell words as a shell would: quotes, `~`, variables, braces and glob patterns."""

import glob
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from tree_sitter import Node

from hermit.supervisor.guard.shell import ANY_NAME, UNKNOWN, Shell
from hermit.supervisor.guard.syntax import text_of

_SPECIAL = "*?[{,}~ \t\n"
# While a word is put together, a placeholder stands for each quoted special character.
_QUOTE = {ord(each): 0xE100 + place for place, each in enumerate(_SPECIAL)}
_UNQUOTE = {quoted: plain for plain, quoted in _QUOTE.items()}
_EMPTY = "\ue1ff"  # keeps `""` a word
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_VARIABLE = re.compile(r"\$\{?(\w+|[@*])(\[[@*]\])?(?:(:?[-=?])(.*))?\}?", re.S)
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


class Expander(NamedTuple):
    """Expands the words of a script, using the state of a modelled shell."""

    shell: Shell
    output_of: Callable[[Node], str]  # judges a substitution, and gives what it would print

    def words(self, node: Node) -> list[str]:
        """Return the arguments that one word of the script expands to."""
        fields = re.findall(r"[^ \t\n]+", self._marked(node, in_quotes=False))
        patterns = [self._with_home(each) for field in fields for each in self._braces(field)]
        return [word for pattern in patterns for word in matches(pattern, self.shell)]

    def text(self, node: Node) -> str:
        """Expand a word as in an assignment, without splitting it or matching files."""
        return _plain(self._with_home(self._marked(node, in_quotes=False)))

    def _marked(self, node: Node, in_quotes: bool) -> str:
        """Expand a word's quotes and substitutions, with placeholders for quoted characters."""
        typed = text_of(node)
        match node.type:
            case "raw_string":
                return _EMPTY + typed[1:-1].translate(_QUOTE)
            case "ansi_c_string":
                return _EMPTY + _ansi(typed[2:-1]).translate(_QUOTE)
            case "string":
                return _EMPTY + self._string(node)
            case "concatenation" | "command_name" | "translated_string":
                return "".join(self._marked(child, in_quotes) for child in node.children)
            case "simple_expansion" | "expansion":
                values = self._values(node)
            case "command_substitution":
                values = [self.output_of(node).rstrip("\n")]
            case "process_substitution":
                values = [self.shell.add_stream(self.output_of(node))]
            case "arithmetic_expansion" | "brace_expression":
                self._check_substitutions(node)
                values = [ANY_NAME]
            case _:
                return re.sub(
                    r"\\(.)", lambda m: m[1].strip("\n").translate(_QUOTE), typed, flags=re.S
                )
        if in_quotes:
            return " ".join(value.translate(_QUOTE) for value in values)
        return " ".join(values).translate({ord(each): _QUOTE[ord(each)] for each in "{,}~"})

    def _string(self, node: Node) -> str:
        """Expand a double-quoted string.

        The grammar leaves line ends out of a string's parts, so this goes by their byte offsets.
        """
        source, parts, done = node.text or b"", [], 1
        for child in node.named_children:
            if child.type != "string_content":
                # It also counts the blanks before an expansion as a part of that.
                blanks = len(child.text or b"") - len((child.text or b"").lstrip())
                start = child.start_byte - node.start_byte + blanks
                parts += [_in_double_quotes(source[done:start]), self._marked(child, True)]
                done = child.end_byte - node.start_byte
        return "".join([*parts, _in_double_quotes(source[done:-1])])

    def _values(self, node: Node) -> list[str]:
        """Return the values of a variable's expansion. An array may have several."""
        self._check_substitutions(node)
        typed = text_of(node).strip()
        if typed in ("$$", "$RANDOM", "${RANDOM}", "$?", "$!"):
            return [ANY_NAME]
        found = _VARIABLE.fullmatch(typed.removesuffix("}"))
        if found is None:
            return [self._trimmed(typed)]
        name, whole_array, operator, _ = found.groups()
        if whole_array or name in "@*":
            return self.shell.lists.get(name if whole_array else "@", [UNKNOWN])
        value = self.shell.value_of(name)
        if not value and operator and not operator.endswith("?"):
            value = "".join(self.text(each) for each in node.named_children[1:])
            if operator.endswith("="):
                self.shell.variables[name] = value
        return [UNKNOWN if value is None else value]

    def _trimmed(self, typed: str) -> str:
        """Return a variable without its start or its end, as in `${name%.txt}`, if it is known."""
        found = re.fullmatch(r"\$\{(\w+)(%%?|##?)(.*)\}", typed)
        value = found and self.shell.value_of(found[1])
        if not found or not value:
            return UNKNOWN
        _, operator, pattern = found.groups()
        if operator.startswith("#"):
            if (operator, pattern) == ("##", "*/") and UNKNOWN not in value:
                return value.rpartition("/")[2]
            is_plain = re.fullmatch(r"[\w./-]*", pattern) and ANY_NAME not in value
            return value.removeprefix(pattern) if is_plain else UNKNOWN
        if not glob.has_magic(pattern):
            return value.removesuffix(pattern)
        if pattern not in (".*", "/*"):
            return UNKNOWN
        return value.rpartition(pattern[0])[0] if pattern[0] in value else value

    def _check_substitutions(self, node: Node) -> None:
        """Check every command substitution that is nested in a node."""
        for child in node.named_children:
            if child.type in _SUBSTITUTIONS:
                self.output_of(child)
            else:
                self._check_substitutions(child)

    def _braces(self, word: str) -> list[str]:
        self.shell.check_time()
        found = _BRACES.search(word)
        if found is None:
            return [word]
        before, after = word[: found.start()], word[found.end() :]
        return [
            each for part in found[1].split(",") for each in self._braces(before + part + after)
        ]

    def _with_home(self, word: str) -> str:
        found = re.match(r"(\w+=)?(~[\w.-]*)(?=/|$)", word)
        if found is None:
            return word
        own = self.shell.value_of("HOME") if found[2] == "~" else None
        folder = own or os.path.expanduser(found[2])
        return (found[1] or "") + folder.translate(_QUOTE) + word[found.end() :]


def matches(pattern: str, shell: Shell) -> list[str]:
    """Return the files that a pattern matches, or else the pattern itself, as a shell does."""
    if not glob.has_magic(pattern):
        return [_plain(pattern)]
    found = [""]
    # One level at a time, so that a search of the whole disk can be given up.
    for part in re.findall(r"[^/]+/*|/+", pattern):
        level = "".join(glob.escape(_plain(c)) if ord(c) in _UNQUOTE else _plain(c) for c in part)
        above, found = found, []
        for folder in above:
            shell.check_time()
            found += (folder + name for name in glob.iglob(level, root_dir=shell.locate(folder)))
    return sorted(found) or [_plain(pattern)]


def _plain(marked: str) -> str:
    """Return a word with the placeholders for quoted characters turned back into those."""
    return marked.translate(_UNQUOTE).replace(_EMPTY, "")


def _in_double_quotes(typed: bytes) -> str:
    text = re.sub(r'\\([$`"\\])|\\\n', r"\1", typed.decode(errors="replace"))
    return text.translate(_QUOTE)


def _ansi(typed: str) -> str:
    """Return the text of a `$'...'` string, with its common escapes decoded."""
    meant = {"n": "\n", "t": "\t", "'": "'", '"': '"', "\\": "\\"}
    return re.sub(r"\\(.)", lambda escape: meant.get(escape[1], escape[0]), typed)
