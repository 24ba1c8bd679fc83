"""The board as an MCP server."""
