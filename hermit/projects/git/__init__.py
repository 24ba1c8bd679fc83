"""Reads and writes the commits, hooks and filters of a project's repository."""
