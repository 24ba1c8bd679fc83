"""Keeps the records that belong to this clone or machine alone, and are never committed."""
