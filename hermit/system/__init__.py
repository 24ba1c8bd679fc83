"""Plumbing for the operating system, which knows nothing of cards or homes."""
