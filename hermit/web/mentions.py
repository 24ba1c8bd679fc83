"""Finds the cards, proposals and knowledge pages that a text mentions, so that they are links."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import unquote

from hermit.store.pages import read_pages
from hermit.store.scan.home_state import HomeState
from hermit.web.links import link

_MENTION = re.compile(r"\[\[([^\[\]\n]+)\]\]|\w(?:[\w./-]*\w)?")


class Mentions:
    """The addresses of whatever a report or a topic page can name in one home."""

    def __init__(self, state: HomeState) -> None:
        self._state = state

    def split(self, text: str) -> Iterator[tuple[str, str | None]]:
        """Yield the pieces of a text, each with the address that it links to, if any.

        An id may be an ordinary word, such as `backup`. That is a link only as the subject of its
        line (`backup: ...`), or in double brackets.
        """
        done = 0
        for found in _MENTION.finditer(text):
            name = found[1] or found[0]
            is_subject = found.start() == 0 and text.startswith(":", found.end())
            if found[1] or name.endswith(".md") or "/" in name:
                address = self.page_address(name) or self._record_address(name)
            else:
                address = self._record_address(name) if is_subject or "-" in name else None
            if address:
                yield text[done : found.start()], None
                yield name, address
                done = found.end()
        yield text[done:], None

    def page_address(self, name: str) -> str | None:
        """Return the address of the knowledge page that a name or a relative path means."""
        path = posixpath.normpath(unquote(name).partition("#")[0]).lstrip("./")
        found = self._page_paths.get(path.lower().removesuffix(".md"))
        return link("page", id=found) if found else None

    def _record_address(self, name: str) -> str | None:
        if self._state.cards.has(name):
            return link("card", id=name)
        if name in self._proposal_ids:
            return link("proposal", id=name)
        return link("routines") if name in self._state.routines else None

    @cached_property
    def _proposal_ids(self) -> set[str]:
        return {each.id for each in self._state.proposals.all()}

    @cached_property
    def _page_paths(self) -> dict[str, str]:
        """Return each page's path by every name for it. A topic page wins over a raw note."""
        return {
            name.lower(): page.path
            for page in reversed(read_pages(self._state).readable)
            for name in (page.name, f"{page.shelf}/{page.name}", page.path.removesuffix(".md"))
        }
