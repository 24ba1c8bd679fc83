"""Reviewed work on a project, and its pull requests."""
