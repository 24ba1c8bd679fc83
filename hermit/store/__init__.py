"""Reads and rewrites a home's files and their history, and commits changes in transactions."""
