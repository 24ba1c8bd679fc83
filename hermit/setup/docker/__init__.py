"""Writes the files that run a home in a Docker container."""
