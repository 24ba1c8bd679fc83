"""A card, its log of events, and what can be derived from them."""
