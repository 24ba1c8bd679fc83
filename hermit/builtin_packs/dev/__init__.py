"""The `dev` pack: reviewed work on a project, and pull requests for it."""
