"""Prepares a session's workspace, and saves or lands the work that was done there."""
