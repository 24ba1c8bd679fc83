"""The settings that say which pages the watcher publishes, and where."""

from datetime import tzinfo
from typing import Any

from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import Duration, ListOf, MapOf, Nested, Text, Word, key
from hermit.model.fields.records import record
from hermit.model.settings.profile import McpServer


@record
class Backend:
    """Where published pages go: one of `directory`, `command` and `tool`."""

    directory: str | None = key(Text(), "A folder to write the pages to.", None)
    command: str | None = key(Text(), "A command that gets a page on standard input.", None)
    tool: str | None = key(Word(), "A tool of an MCP server.", None)
    server: str | None = key(Word(), "That server's name in your Claude Code set-up.", None)
    mcp_server: McpServer | None = key(
        Nested(McpServer), "The server's own settings, instead of `server`.", None
    )
    arguments: dict[str, str] = key(
        MapOf(Text()), "The tool's arguments, with {name}, {title}, {html} or {file} in them.", {}
    )

    def fault(self) -> str | None:
        """Return what is wrong with this combination of keys, or None if it is valid."""
        if sum(map(bool, (self.directory, self.command, self.tool))) != 1:
            return "give exactly one of `directory`, `command` and `tool`"
        if bool(self.tool) != (bool(self.server) != bool(self.mcp_server)):
            return "a `tool` goes with either `server` or `mcp_server`"
        return None


class _Backend(Nested):
    """A field type for a `Backend`, which also accepts a bare path as its `directory`."""

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        if " " in typed.strip():
            raise Unreadable("say which it is: write `{directory: PATH}` or `{command: COMMAND}`")
        return Backend(directory=typed.strip())


@record
class Publishing:
    """The pages that the watcher publishes."""

    backend: Backend | None = key(_Backend(Backend), "Where they go.", None)
    pages: tuple[str, ...] = key(ListOf(Word()), "Only these, by name or glob. Default: all.", ())
    every: float = key(
        Duration(), "The least time between two checks of whether the pages have changed.", 10.0
    )
