"""Each thing that can be done to a card or a home, once. Every surface calls these."""
