"""The brief, which is all the text that a worker is given for a card."""
