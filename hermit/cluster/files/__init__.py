"""Keeps a workspace and its git data the same on the home's machine and on a node."""
