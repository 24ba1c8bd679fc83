"""Searches by words and by meaning at once, and ranks the results of both together."""

import heapq
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from hermit.embeddings.installed_models import InstalledModels
from hermit.knowledge.recall import tables
from hermit.knowledge.recall.index import RecallIndex
from hermit.knowledge.recall.indexer import last_failure, newest_texts, start_indexer
from hermit.model.knowledge.meaning import CLOSE_ENOUGH, Evidence, passages_of, rarity
from hermit.model.knowledge.recall import Hit, RecallQuery, Results
from hermit.model.knowledge.search_words import Terms, exact_phrases, names_in
from hermit.model.text import counted, printable
from hermit.store.home import Home

if TYPE_CHECKING:
    from hermit.embeddings.embedder import Embedder
    from hermit.embeddings.vectors import VectorFile

_CANDIDATES = 30  # that each way of searching offers, at least
# A search encodes this much new text itself, and leaves the rest to the indexer. Each text also
# counts for a fixed number of characters, since even the shortest takes a pass through the models.
_CHARACTERS_IN_A_SEARCH, _CHARACTERS_OF_A_PASS = 700, 100
_MOST_OF_THE_WORDS = 0.5


class _Found(NamedTuple):
    """What a search found in one index."""

    hits: list[tuple[Evidence, Hit]]
    waiting: int  # how many of the index's records have no vectors yet


def search(
    home: Home,
    indexes: list[RecallIndex],
    models: InstalledModels,
    question: RecallQuery,
    terms: Terms,
) -> Results:
    """Search the indexes, and start the indexer if records lack vectors. Raises `ModelUnusable`."""
    from hermit.embeddings.embedder import Embedder
    from hermit.embeddings.vectors import VectorFile

    fused = _FusedSearch(Embedder(models), question, terms)
    found = [each.use(partial(fused.run, VectorFile(each.vectors, models))) for each in indexes]
    ranked = (pair for each in found for pair in each.hits)
    best = heapq.nlargest(question.limit, ranked, key=lambda pair: pair[0].rank)
    hits = [hit for _, hit in best]
    if not (waiting := sum(each.waiting for each in found)):
        return Results(hits)
    note = f"Indexing goes on in the background; {counted(waiting, 'record')} can so far be found "
    note += "only by words."
    if failure := last_failure(home):
        note += f" The last attempt failed: {failure}"
    with suppress(OSError):  # then the note stays, and the watcher tries too
        start_indexer(home)
    return Results(hits, note)


class _FusedSearch:
    """One question, to look for in any number of indexes."""

    def __init__(self, embedder: "Embedder", question: RecallQuery, terms: Terms) -> None:
        self._embedder, self._question, self._terms = embedder, question, terms
        self._phrases = exact_phrases(question.text)
        vector = embedder.question(printable(question.text))
        self._closeness = partial(embedder.closeness, question=vector)
        self._characters_left = _CHARACTERS_IN_A_SEARCH

    def run(self, file: "VectorFile", database: sqlite3.Connection) -> _Found:
        """Return the best hits in one index."""
        question, digests = self._question, tables.digests(database)
        waiting = self._encode_a_few(file, database, digests)
        is_filtered = question.kinds or question.since or question.until
        wanted = tables.digests(database, question) if is_filtered else digests
        by_digest = file.closeness_of_all(self._closeness)
        closeness = {number: by_digest.get(digest) for number, digest in wanted.items()}
        evidence = self._weigh(database, closeness, len(digests))
        matches = (number for number, each in evidence.items() if each.is_match)
        hits = []
        for number in heapq.nlargest(question.limit, matches, key=lambda each: evidence[each].rank):
            snippet = ""  # the passage that has the words
            if closeness[number] is not None and evidence[number].word_share < _MOST_OF_THE_WORDS:
                snippet = self._nearest_passage(file, database, number, digests[number])
            hits.append((evidence[number], tables.hit(database, number, self._terms, snippet)))
        return _Found(hits, sum(digest in waiting for digest in digests.values()) if waiting else 0)

    def _encode_a_few(
        self, file: "VectorFile", database: sqlite3.Connection, digests: Mapping[int, int]
    ) -> set[int]:
        """Make the missing vectors of a few new records, and return the digests that still wait."""
        if not (missing := file.keep_only(digests.values())):
            return missing
        chosen, most = {}, self._characters_left // _CHARACTERS_OF_A_PASS
        for digest, texts in newest_texts(database, digests, missing, most).items():
            cost = sum(len(text) + _CHARACTERS_OF_A_PASS for text in texts)
            if cost <= self._characters_left:
                chosen[digest] = texts
                self._characters_left -= cost
        file.add(self._embedder.records(chosen))
        return missing - chosen.keys()

    def _weigh(
        self, database: sqlite3.Connection, closeness: Mapping[int, float | None], total: int
    ) -> dict[int, Evidence]:
        """Return the evidence for each record that is a candidate, by its number.

        `closeness` has every record within the query's filters, with None if it has no vectors.
        """
        question = replace(self._question, limit=max(self._question.limit, _CANDIDATES))
        ids = names_in(question.text)
        named = [each for id in ids for each in tables.with_id(database, id) if each in closeness]
        measured = ((value, number) for number, value in closeness.items() if value is not None)
        candidates = [
            *named,
            *tables.best(database, question, Terms(self._phrases)),
            *tables.best(database, question, self._terms),
            *(number for _, number in heapq.nlargest(question.limit, measured)),
        ]
        weights = {
            term: rarity(tables.count_with(database, term), total) for term in self._terms.subject
        }

        def evidence(number: int) -> Evidence:
            has, nearest = partial(tables.has, database, number), closeness[number]
            found = sum(weight for term, weight in weights.items() if has(term))
            return Evidence(
                is_named=number in named,
                phrases=sum(map(has, self._phrases)),
                word_share=found / sum(weights.values()),
                # A record that waits for its vectors competes by its words.
                closeness=CLOSE_ENOUGH if nearest is None else nearest,
            )

        return {number: evidence(number) for number in dict.fromkeys(candidates)}

    def _nearest_passage(
        self, file: "VectorFile", database: sqlite3.Connection, number: int, digest: int
    ) -> str:
        """Return the passage that is nearest to the question, or the first if the title is."""
        passages = passages_of(tables.record_of(database, number))
        nearest = file.nearest_text(digest, self._closeness)
        return passages[nearest if nearest < len(passages) else 0]
