"""Reading and writing the commits, hooks and filters of a project's repository."""
