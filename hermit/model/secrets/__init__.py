"""Recognises secrets and prompt injection in text, and removes or marks them."""
