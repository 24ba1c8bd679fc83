"""Addresses. Every page is at one level, so relative links hold behind any proxy's path."""

from urllib.parse import urlencode


def link(page: str, /, **query: object) -> str:
    """The board is the page with no name."""
    given = urlencode({name: value for name, value in query.items() if value}, errors="replace")
    return f"./{page}?{given}" if given else f"./{page}"
