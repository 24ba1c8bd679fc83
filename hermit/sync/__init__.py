"""Keeping clones in step through a git remote."""
