"""Provides recall by meaning, which needs the extra `semantic` and its model."""
