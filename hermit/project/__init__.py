"""The project's repository: worktrees, branches and landing. Only the standard library is used."""
