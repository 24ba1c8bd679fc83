"""Merges another clone's commits with this clone's, record by record."""
