"""Writes what was read from another tool into a home."""
