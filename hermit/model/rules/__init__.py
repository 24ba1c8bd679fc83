"""The decisions about a board: what starts next, why a card waits, and what is allowed."""
