"""The files and their history: reading, rewriting, and the transaction that commits them."""
