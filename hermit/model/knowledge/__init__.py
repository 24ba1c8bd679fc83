"""The records of what a home remembers, and of searches in it."""
