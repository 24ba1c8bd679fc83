"""Prepares what a worker starts with: its brief, workspace, environment and command line."""
