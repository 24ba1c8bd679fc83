"""Finds a home's secrets, and keeps them out of its commits."""
