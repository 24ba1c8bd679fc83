"""Bringing in another tool's board."""
