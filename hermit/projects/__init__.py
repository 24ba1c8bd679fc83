"""Does the git work on the user's project: worktrees, saving a card's work, and landing it."""
