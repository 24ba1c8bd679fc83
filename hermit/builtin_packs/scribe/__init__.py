"""Filing proposals on GitHub."""
