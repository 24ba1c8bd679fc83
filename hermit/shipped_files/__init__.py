"""Updates the files that Hermit or a pack has put in a home, keeping the user's changes."""
