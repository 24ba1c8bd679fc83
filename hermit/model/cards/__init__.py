"""The card, its log of events, and the values that are computed from them."""
