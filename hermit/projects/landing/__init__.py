"""Makes the commits that land a card's work, and moves the base branch to them."""
