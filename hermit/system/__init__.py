"""Helpers for files, locks, processes, git and the terminal. They know nothing of cards."""
