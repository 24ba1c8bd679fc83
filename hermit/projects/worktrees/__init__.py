"""Manages a card's worktree and branch: prepares them, merges into them, and saves the work."""
