"""Redacting what is shown or sent, since a record may be older than a secret that it holds.

A process shows the home that it has last looked at, so it goes by the secrets of that scan.
"""

from collections.abc import Callable
from typing import Any

_clean: Callable[[str], str] = str


def redact_with(clean: Callable[[str], str]) -> None:
    """Pass all that this process shows from now on through `clean`."""
    global _clean
    _clean = clean


def shown(text: str) -> str:
    """Return the text with a mark in the place of each secret."""
    return _clean(text)


def shown_data(data: Any) -> Any:
    """Return JSON data with each of its texts redacted. Its keys are Hermit's own words."""
    if isinstance(data, dict):
        return {name: shown_data(value) for name, value in data.items()}
    if isinstance(data, list | tuple):
        return list(map(shown_data, data))
    return shown(data) if isinstance(data, str) else data
