"""Searching everything that the home remembers."""
