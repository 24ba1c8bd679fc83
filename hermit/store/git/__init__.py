"""Makes commits in the home's git repository, and reads its history."""
