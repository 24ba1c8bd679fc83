"""Launching: a worker's brief, workspace, environment and command line."""
