"""Starts sessions for the cards that are ready, and records how each session has ended."""
