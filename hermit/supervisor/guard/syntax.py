"""Parsing a shell command with tree-sitter, and stepping around what its grammar misreads."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from hermit.supervisor.guard.denial import SIMPLIFY, Denial
from hermit.supervisor.guard.shell import Shell

LONGEST_COMMAND = 200_000
_HEREDOC = re.compile(rb"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\])+)""")
_REST_OF_LINE = re.compile(
    rb"""(?:'[^']*'|"(?:\\.|[^"\\])*+"|\\.|[ \t]\#[^\n]*|[^\n])*+\n?""", re.S
)
_MISREAD = [
    # The grammar takes these for more words of the command before.
    (re.compile(rb"(?m)^([ \t]*)\\(?=[a-z])"), rb"\1"),
    (re.compile(rb"`([ \t]+)`"), rb'`\1""`'),
    # It does not know `<>`, which opens a file for writing too.
    (re.compile(rb"(?<=[\d ])<>"), rb">>"),
]


class Script(NamedTuple):
    root: Node
    # The heredocs that the shell expands, each as a string, by the path that stands for it.
    expanded: dict[str, Node]


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def parse(command: str, shell: Shell) -> Script:
    """Heredocs are lifted out first: the grammar fails on lines like `python <<E 2>&1 | tail`."""
    if len(command) > LONGEST_COMMAND:
        cause = f"the command is longer than {LONGEST_COMMAND:,} characters"
        raise Denial(cause, "Write long text with the tool for files, or in several parts.")
    source, expanded = command.encode(errors="replace"), {}
    while start := _first_heredoc(source):
        shell.check_time()
        rest = _REST_OF_LINE.match(source, start.end())
        assert rest
        body, after = _split_heredoc(start, source[rest.end() :])
        path = shell.add_stream(body)
        if re.search(r"[$`]", body) and not re.search(rb"""['"\\]""", start[2]):
            expanded[path] = _as_string(body)
        source = source[: start.start()] + b"<" + path.encode() + rest[0] + after
    for pattern, plain in _MISREAD:
        source = pattern.sub(plain, source)
    return Script(_tree(source), expanded)


def _first_heredoc(source: bytes) -> re.Match[bytes] | None:
    if b"<<" not in source:
        return None
    for node in descendants(_parser().parse(source).root_node):
        is_shift = node.parent is not None and node.parent.type == "binary_expression"
        if node.type in ("<<", "<<-") and not is_shift:
            return _HEREDOC.match(source, node.start_byte)
    return None


def _split_heredoc(start: re.Match[bytes], text: bytes) -> tuple[str, bytes]:
    """Its body, and what follows it."""
    word = re.escape(re.sub(rb"""['"\\]""", b"", start[2]))
    end = re.search(rb"(?m)^" + (rb"\t*" if start[1] else b"") + word + rb"(?:\n|\Z|(?=\)))", text)
    body, after = (text[: end.start()], text[end.end() :]) if end else (text, b"")
    return body.decode(errors="replace"), after


def _as_string(body: str) -> Node:
    """The same text in double quotes. The quotes inside a substitution are the shell's own."""
    parts = re.sub(
        r'\\.|\$\([^()]*\)|"', lambda m: '\\"' if m[0] == '"' else m[0], body, flags=re.S
    )
    return next(
        each for each in descendants(_tree(f': "{parts}"'.encode())) if each.type == "string"
    )


def _tree(source: bytes) -> Node:
    root = _parser().parse(source).root_node
    if root.has_error:
        fault = next((each for each in descendants(root) if each.is_error or each.is_missing), root)
        near = source[fault.start_byte :][:40].decode(errors="replace") or "its end"
        raise Denial(f"it cannot be parsed as bash, near {near!r}", f"Check its quotes. {SIMPLIFY}")
    return root


def descendants(root: Node) -> Iterator[Node]:
    """In the order of the text."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children)
