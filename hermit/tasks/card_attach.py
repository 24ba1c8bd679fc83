"""Keeping a file with a card."""
