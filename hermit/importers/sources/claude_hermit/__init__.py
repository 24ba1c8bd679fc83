"""Reads the folder of claude-code-hermit, another agent tool, for an import."""
