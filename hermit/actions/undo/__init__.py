"""Undoing one of the operator's commits by adding another."""
