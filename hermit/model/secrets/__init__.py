"""Recognising secrets and planted instructions in text, and removing them."""
