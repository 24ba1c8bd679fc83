"""Follows feeds, and writes a brief of what is new."""
