"""Looks through past sessions for recurring problems, and proposes fixes for them."""
