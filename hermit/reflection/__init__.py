"""Looking through past sessions for recurring problems, and proposing fixes for them."""
