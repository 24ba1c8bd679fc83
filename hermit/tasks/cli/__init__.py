"""Implements the command line itself: loading commands, help, completion and errors."""
