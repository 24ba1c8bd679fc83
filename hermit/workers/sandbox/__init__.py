"""Decides which files and hosts a session may reach."""
