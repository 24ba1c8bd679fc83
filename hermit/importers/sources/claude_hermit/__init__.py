"""Reading a claude-code-hermit folder."""
