"""Formats the board, its cards, sessions and profiles as text and as JSON."""
