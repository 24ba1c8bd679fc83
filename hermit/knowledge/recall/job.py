"""The periodic job that keeps recall's vectors up to date, so that a search finds them ready."""

import time
from contextlib import suppress

from hermit.embeddings.installed_models import ModelUnusable, installed_models
from hermit.knowledge.recall.indexer import start_indexer
from hermit.periodic_job import NextRun, Transact
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction import journal
from hermit.system.background_process import BackgroundProcess

_EVERY = 300.0


class RecallIndexJob:
    """Starts the indexer after new commits or a change of the model, at most every five minutes.

    The watcher itself never loads the model.
    """

    def __init__(self) -> None:
        self._indexer: BackgroundProcess | None = None
        self._indexed: tuple[str | None, str] | None = None  # the commit, and the model's digest
        self._next_at = 0.0

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        if time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + _EVERY
            with suppress(ModelUnusable, OSError):  # searches and `doctor` report these
                self._start_if_needed(state)
        return NextRun()

    def _start_if_needed(self, state: HomeState) -> None:
        if models := installed_models():
            present = (journal.last_seen(state.home), models.digest)
            if present != self._indexed and (indexer := start_indexer(state.home)):
                self._indexer, self._indexed = indexer, present

    def close(self) -> None:
        """Stop the indexer that this job started. The next one carries on from there."""
        if self._indexer:
            self._indexer.end(0)
        self._indexer = self._indexed = None
