"""Support for Codex: its command line, its output, its login and its settings."""
