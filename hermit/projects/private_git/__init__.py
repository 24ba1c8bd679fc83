"""Gives a confined worker a private copy of git's data, and brings its commits back."""
