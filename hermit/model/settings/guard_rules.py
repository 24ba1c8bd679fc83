"""Rules that the config, a profile or a pack adds to the guard's built-in ones."""

import re
import shlex
from dataclasses import field
from datetime import tzinfo
from typing import Any

from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import ListOf, Text, Word, key
from hermit.model.fields.records import record

DENYING = ("deny", "deny_path", "deny_write", "deny_tool")
ALLOWING = ("allow", "allow_path")


class CommandWords(Word):
    """A field type for the first words of one command, such as `terraform apply`."""

    expects = "the first words of one command, such as `terraform apply`"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        typed = typed.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
        try:
            words = shlex.split(typed)
        except ValueError:
            raise Unreadable("a quote is not closed; close it") from None
        # The last two are how a regular expression and a rule of Claude Code's begin.
        is_more = re.search(r"[|&;<>`$\n]|^\^|^\w+\(", typed.strip())
        if is_more or not words or words[0].startswith("-"):
            raise Unreadable(f"must be {self.expects}, not {typed[:40]!r}")
        return typed.strip()


class PathPattern(Word):
    """A field type for a path or glob, in which `$HOME` is the only variable allowed."""

    expects = "a path such as ~/Documents or *.pem"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        path = re.sub(r"^\$(HOME\b|\{HOME\})", "~", typed.strip())
        if not path or re.search(r"[$\0\n]", path):
            raise Unreadable(f"must be {self.expects}, with no variable, not {typed[:40]!r}")
        return path


class ToolName(Word):
    """A field type for a tool's name, which may have wildcards."""

    expects = "a tool's name, such as WebFetch or mcp__github__merge_*"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        if not re.fullmatch(r"[\w*?.-]+", typed.strip()):
            raise Unreadable(f"must be {self.expects}, not {typed[:40]!r}")
        return typed.strip()


@record
class GuardRule:
    """What an agent may not do, or may do although its guard's level denies it."""

    deny: tuple[str, ...] = key(ListOf(CommandWords()), "Commands, by their first words.", ())
    deny_path: tuple[str, ...] = key(ListOf(PathPattern()), "Neither read nor changed.", ())
    deny_write: tuple[str, ...] = key(ListOf(PathPattern()), "Read, and not changed.", ())
    deny_tool: tuple[str, ...] = key(ListOf(ToolName()), "Tools, an MCP server's too.", ())
    allow: tuple[str, ...] = key(ListOf(CommandWords()), "Commands that the level denies.", ())
    allow_path: tuple[str, ...] = key(ListOf(PathPattern()), "Paths that the level denies.", ())
    reason: str | None = key(Text(), "What the agent is told when it is denied.", None)

    lines: dict[str, int] = field(default_factory=dict, compare=False)  # where each key is

    def __post_init__(self) -> None:
        """Reject an empty rule or an unknown key, since a misspelt rule would protect nothing."""
        verbs = (*DENYING, *ALLOWING)
        choice = f"one of {', '.join(verbs)}"
        for name, line in self.lines.items():
            if name not in (*verbs, "reason") and not name.startswith("x-"):
                raise Unreadable(f"a rule has no key `{name}`; use {choice}", line)
        if not self.entries(verbs):
            raise Unreadable(
                f"this rule is empty; give it {choice}", min([*self.lines.values()] or [1])
            )

    def entries(self, verbs: tuple[str, ...]) -> set[tuple[str, str]]:
        """Return the rule's (key, value) pairs for these keys, such as `("deny", "rm")`."""
        return {(verb, value) for verb in verbs for value in getattr(self, verb)}
