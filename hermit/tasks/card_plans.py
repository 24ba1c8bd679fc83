"""Having an agent plan a card."""
