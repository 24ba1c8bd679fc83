"""Keeping a workspace and its git data the same at home and on a node."""
