"""Making the commits that land a card's work, and moving the base branch to them."""
