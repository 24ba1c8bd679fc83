"""Starting sessions for the cards that are ready, and recording how each has ended."""
