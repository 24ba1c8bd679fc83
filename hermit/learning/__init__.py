"""Remembering, and getting better with the operator's yes."""
