"""The `scribe` pack: files proposals on GitHub as issues or comments."""
