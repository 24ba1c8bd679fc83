"""Parses a shell command with tree-sitter, and works around what its grammar misreads."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from hermit.supervisor.guard.denial import SIMPLIFY, Denial
from hermit.supervisor.guard.shell import Shell

LONGEST_COMMAND = 200_000
# The grammar fails on `>file <<<text`, so `<<<` is written as a redirect that no script has.
HERE_STRING = "9999<"
_HEREDOC = re.compile(rb"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\])+)""")
_REST_OF_LINE = re.compile(
    rb"""(?:'[^']*'|"(?:\\.|[^"\\])*+"|\\.|[ \t]\#[^\n]*|[^\n])*+\n?""", re.S
)
_QUOTE_OR_KEPT = re.compile(r'"|\\.|\$\((?:[^()]|\([^()]*\))*+\)', re.S)
_MISREAD = [
    # The grammar takes these for more words of the command before.
    (re.compile(rb"(?m)^([ \t]*)\\(?=[a-z])"), rb"\1"),
    (re.compile(rb"`([ \t]+)`"), rb'`\1""`'),
    # It does not know `<>`, which opens a file for writing too.
    (re.compile(rb"(?<=[\d ])<>"), rb">>"),
    (re.compile(rb"\b(for \w+) do\b"), rb"\1; do"),
]


class Script(NamedTuple):
    """A parsed shell script: its syntax tree, and the heredocs that were taken out of it."""

    root: Node
    # The heredocs that the shell expands, each as a string, by the path that stands for it.
    expanded: dict[str, Node]


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _root_of(source: bytes, shell: Shell) -> Node:
    """Parse the source, and return the root of its tree, or deny the call when time is up.

    Some malformed input takes the parser a minute, so a trial run is cut off at the deadline.
    """
    _parser().parse(lambda start, _: b"" if shell.is_late else source[start : start + 1024])
    shell.check_time()
    return _parser().parse(source).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def parse(command: str, shell: Shell) -> Script:
    """Parse a shell command. Raises `Denial` if it is too long or is not valid bash.

    Heredocs are taken out first, since the grammar fails on lines like `python <<E 2>&1 | tail`.
    """
    if len(command) > LONGEST_COMMAND:
        cause = f"the command is longer than {LONGEST_COMMAND:,} characters"
        raise Denial(cause, "Write long text with the tool for files, or in several parts.")
    command = re.sub(r"(?<!<)<<<(?!<)", f" {HERE_STRING}", command)
    source, expanded = command.encode(errors="replace"), {}
    while start := _first_heredoc(source, shell):
        rest = _REST_OF_LINE.match(source, start.end())
        assert rest
        body, after = _split_heredoc(start, source[rest.end() :])
        path = shell.add_stream(body)
        if re.search(r"[$`]", body) and not re.search(rb"""['"\\]""", start[2]):
            expanded[path] = _as_string(body, shell)
        source = source[: start.start()] + b"<" + path.encode() + rest[0] + after
    for pattern, plain in _MISREAD:
        source = pattern.sub(plain, source)
    return Script(_tree(source, shell), expanded)


def _first_heredoc(source: bytes, shell: Shell) -> re.Match[bytes] | None:
    if b"<<" not in source:
        return None
    for node in _descendants(_root_of(source, shell)):
        if node.type in ("<<", "<<-") and node.parent and node.parent.type != "binary_expression":
            return _HEREDOC.match(source, node.start_byte)
    return None


def _split_heredoc(start: re.Match[bytes], text: bytes) -> tuple[str, bytes]:
    """Return a heredoc's body, and the source that follows it."""
    word = re.escape(re.sub(rb"""['"\\]""", b"", start[2]))
    end = re.search(rb"(?m)^" + (rb"\t*" if start[1] else b"") + word + rb"(?:\n|\Z|(?=\)))", text)
    body, after = (text[: end.start()], text[end.end() :]) if end else (text, b"")
    return body.decode(errors="replace"), after


def _as_string(body: str, shell: Shell) -> Node:
    """Parse a heredoc's body as a double-quoted string, which the shell expands in the same way.

    Quotes in the body are escaped, except inside a substitution, where they are shell syntax.
    """
    text = _QUOTE_OR_KEPT.sub(lambda found: '\\"' if found[0] == '"' else found[0], body)
    nodes = _descendants(_tree(f': "{text}"'.encode(), shell))
    return next(each for each in nodes if each.type == "string")


def _tree(source: bytes, shell: Shell) -> Node:
    root = _root_of(source, shell)
    if root.has_error:
        fault = next(
            (each for each in _descendants(root) if each.is_error or each.is_missing), root
        )
        near = source[fault.start_byte :][:40].decode(errors="replace") or "its end"
        raise Denial(f"it cannot be parsed as bash, near {near!r}", f"Check its quotes. {SIMPLIFY}")
    return root


def _descendants(root: Node) -> Iterator[Node]:
    """Yield a node and all the nodes under it, in the order of the source text."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children)
