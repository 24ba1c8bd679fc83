"""The `feed` pack: follows RSS, Atom and JSON feeds, and writes a brief of what is new."""
