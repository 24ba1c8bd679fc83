"""Reads the state of hermitd, which was called claude-code-hermit, for an import."""
