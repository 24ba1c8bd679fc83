"""Reads the home for the dashboard's pages, in one thread."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from hermit.store.home import Home
from hermit.store.scan.files import Raced
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home, retrying
from hermit.web.feed import ChangeFeed
from hermit.web.page_context import PageContext

T = TypeVar("T")

_FRESH_FOR = 5.0
_LOOKS_PER_INDEX = 1000  # then it is reopened, since it keeps every version it has read


class Reader:
    """The one thread that reads the home for pages. Its index stays open, so rereading is fast."""

    def __init__(self, home: Home, feed: ChangeFeed) -> None:
        self._home, self._feed = home, feed
        self._thread = ThreadPoolExecutor(1, "reader")
        self._index = Index(home)
        self._page_context: PageContext | None = None
        self._looks, self._looked_at = 0, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._thread.submit(lambda: self._index.__exit__())
        self._thread.shutdown()

    async def read(self, work: Callable[[PageContext], T]) -> T:
        """Return the result of `work` on a current reading of the home, from the one thread."""

        def attempt() -> T:
            try:
                return work(self._current())
            except Raced:
                self._page_context = None
                raise

        answer = self._thread.submit(retrying, attempt)
        self._thread.submit(lambda: self._index.save())
        return await asyncio.wrap_future(answer)

    def _current(self) -> PageContext:
        is_fresh = time.monotonic() - self._looked_at < _FRESH_FOR
        if self._page_context and is_fresh and self._page_context.changes == self._feed.changes:
            return self._page_context
        self._looks += 1
        if self._looks % _LOOKS_PER_INDEX == 0:
            self._index.__exit__()
            self._index = Index(self._home)
        self._feed.keep_watching()
        changes = self._feed.changes
        self._page_context, self._looked_at = (
            PageContext(read_home(self._index), changes),
            time.monotonic(),
        )
        return self._page_context
