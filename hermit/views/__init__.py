"""How the board, its cards, sessions and profiles are shown, as text and as JSON."""
