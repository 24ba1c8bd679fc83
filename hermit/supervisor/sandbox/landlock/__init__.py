"""Confining programs with Landlock, where bubblewrap does not work."""
