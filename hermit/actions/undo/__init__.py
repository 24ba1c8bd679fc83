"""The `undo` action, which reverts one of the operator's commits by adding another."""
