"""Support for Claude Code: its command line, its output, its login and its settings."""
