"""Keeps the clones of a home the same, through a git remote."""
