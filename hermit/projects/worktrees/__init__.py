"""A card's worktree and branch: preparing it, merging into it, and saving it."""
