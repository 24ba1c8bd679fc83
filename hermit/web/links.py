"""Builds the links between the dashboard's pages.

Every page is at the same level, so relative links work behind a proxy with any path.
"""

from urllib.parse import urlencode


def link(page: str, /, **query: object) -> str:
    """Return the relative URL of a page, without empty parameters. The board's page is ""."""
    given = urlencode({name: value for name, value in query.items() if value}, errors="replace")
    return f"./{page}?{given}" if given else f"./{page}"
