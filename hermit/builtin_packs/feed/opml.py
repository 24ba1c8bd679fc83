"""Reads the OPML file of subscriptions that a feed reader exports."""

import re
from pathlib import Path
from xml.etree import ElementTree

from hermit.pack_api import Refusal

from .registry import Source, source_of

_MOST_BYTES = 5_000_000
# Not XML, but exports and hand edits often leave it in addresses and titles.
_BARE_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")


def read_opml(path: Path) -> tuple[list[Source], list[str]]:
    """Return the usable feeds in an OPML file, and a reason for each one that is unusable."""
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise Refusal(f"{path} is larger than 5 MB; export fewer feeds")
    sources, problems = [], []
    for element in _parsed(path, data.lstrip()).iter():
        given = {name.lower(): value for name, value in element.attrib.items()}
        if "xmlurl" not in given:
            continue
        try:
            sources.append(source_of(given["xmlurl"], given.get("text") or given.get("title", "")))
        except Refusal as refusal:
            problems.append(str(refusal))
    if not sources and not problems:
        raise Refusal(f"{path} has no outline with an xmlUrl; export your feeds as OPML")
    return sources, problems


def _parsed(path: Path, data: bytes) -> ElementTree.Element:
    is_utf16 = b"\0" in data[:4]
    try:
        return ElementTree.fromstring(data if is_utf16 else _BARE_AMPERSAND.sub(b"&amp;", data))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise Refusal(f"{path} is not OPML ({error}); export it again, as UTF-8") from None
