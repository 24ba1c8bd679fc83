"""The `feed` pack: follows RSS and Atom feeds, and writes a brief of what is new."""
