"""Reading YAML as people type it, and changing it without disturbing the rest of a file."""
