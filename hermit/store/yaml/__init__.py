"""Reads YAML as people type it, and changes it without disturbing the rest of a file."""
