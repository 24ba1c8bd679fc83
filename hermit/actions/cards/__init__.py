"""The changes to one card: adding, editing, moving, answering and approving it."""
