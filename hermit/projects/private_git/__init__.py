"""The private copy of git's data that a confined worker gets in its worktree."""
