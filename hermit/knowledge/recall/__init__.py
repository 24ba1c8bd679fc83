"""Provides full-text search of a home's cards, sessions, proposals, pages and chat."""
