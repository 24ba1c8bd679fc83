"""Hermit keeps AI agents working around the clock from a folder of text files."""

__version__ = "0.1.0"
