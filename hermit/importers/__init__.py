"""Imports the cards, history and routines of other tools into a home.

Each tool has a reader in `sources/`, which returns an `ImportBatch`. The code in `writing/` writes
that batch into the home, whichever tool it came from.
"""
