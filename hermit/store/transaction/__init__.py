"""Changing a home's files and committing them, wholly or not at all."""
