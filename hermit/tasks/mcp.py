"""Defines `hermit mcp`, which serves the board as an MCP server."""

from pathlib import Path

from invoke.context import Context

from hermit.store.extras import require_extra
from hermit.tasks.cli.command import command, print_lines


@command(plugin="Only print the folder of the Claude Code plugin that wraps it.")
def mcp(c: Context, plugin: bool = False) -> None:
    """Serve your commands to an MCP client. It talks on standard input and output."""
    if plugin:
        print_lines([str(Path(__file__).parent.parent / "plugin")])
        return
    require_extra("mcp")
    from hermit.tasks.mcp_server import serve

    serve()
