"""Preparing a session's workspace, and keeping or landing what was made there."""
