"""Runs a session's programs on the nodes of a Ray cluster."""
