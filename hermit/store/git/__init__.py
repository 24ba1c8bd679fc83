"""The home's git repository: making commits, and reading its history."""
