"""Searches a home's cards, sessions, proposals, pages and chat."""
