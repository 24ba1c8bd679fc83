"""Searches by words and by meaning at once, and ranks the results of both together."""

import heapq
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from hermit.knowledge.recall import tables
from hermit.knowledge.recall.index import RecallIndex
from hermit.knowledge.recall.semantic.indexer import last_failure, newest_texts, start_indexer
from hermit.knowledge.recall.semantic.installed_model import InstalledModel
from hermit.knowledge.recall.semantic.vectors import VectorFile, encode_records
from hermit.model.knowledge.meaning import CLOSE_ENOUGH, Evidence, passages_of, rarity
from hermit.model.knowledge.recall import Hit, RecallQuery, Results
from hermit.model.knowledge.search_words import Terms, exact_phrases, names_in
from hermit.model.text import counted, printable
from hermit.store.home import Home

_CANDIDATES = 30  # that each way of searching offers, at least
# A search encodes this many new texts itself, and leaves any others to the indexer.
_TEXTS_IN_A_SEARCH = 6
_MOST_OF_THE_WORDS = 0.5


class _Found(NamedTuple):
    """What a search found in one index."""

    hits: list[tuple[Evidence, Hit]]
    waiting: int  # how many of the index's records have no vectors yet


def search(
    home: Home,
    indexes: list[RecallIndex],
    model: InstalledModel,
    question: RecallQuery,
    terms: Terms,
) -> Results:
    """Search the indexes, and start the indexer if records lack vectors. Raises `ModelUnusable`."""
    fused = _FusedSearch(model, question, terms)
    found = [each.use(partial(fused.run, VectorFile(each.folder, model))) for each in indexes]
    ranked = (pair for each in found for pair in each.hits)
    best = heapq.nlargest(question.limit, ranked, key=lambda pair: pair[0].rank)
    hits = [hit for _, hit in best]
    if not (waiting := sum(each.waiting for each in found)):
        return Results(hits)
    note = f"{counted(waiting, 'record')} can be found only by words until the indexing, which "
    note += "runs in the background, is done."
    if failure := last_failure(home):
        note += f" Its last run failed: {failure}"
    with suppress(OSError):  # then the note stays, and the watcher tries too
        start_indexer(home)
    return Results(hits, note)


class _FusedSearch:
    """One question and its vector, to look for in any number of indexes."""

    def __init__(self, model: InstalledModel, question: RecallQuery, terms: Terms) -> None:
        self._model, self._question, self._terms = model, question, terms
        self._phrases = exact_phrases(question.text)
        self._encoder = model.load()
        (self._vector,) = self._encoder.encode([printable(question.text)])
        self._texts_left = _TEXTS_IN_A_SEARCH

    def run(self, file: VectorFile, database: sqlite3.Connection) -> _Found:
        """Return the best hits in one index."""
        digests = tables.digests(database)
        waiting = self._encode_a_few(file, database, digests)
        question = self._question
        if question.kinds or question.since or question.until:
            wanted = tables.digests(database, question)
        else:
            wanted = digests
        evidence = self._weigh(database, wanted, file.similarities(self._vector), len(digests))
        matches = (number for number, each in evidence.items() if each.is_match)
        hits = []
        for number in heapq.nlargest(question.limit, matches, key=lambda each: evidence[each].rank):
            its = evidence[number]
            if its.phrases or its.word_share >= _MOST_OF_THE_WORDS or digests[number] in waiting:
                passage = ""  # the one that has the words
            else:
                passages = passages_of(tables.record_of(database, number))
                nearest = file.nearest_text(digests[number], self._vector)
                passage = passages[
                    nearest if nearest < len(passages) else 0
                ]  # else it is the title
            hits.append((its, tables.hit(database, number, self._terms, passage)))
        return _Found(hits, sum(digest in waiting for digest in digests.values()) if waiting else 0)

    def _encode_a_few(
        self, file: VectorFile, database: sqlite3.Connection, digests: Mapping[int, int]
    ) -> set[int]:
        """Make the missing vectors of a few new records, and return the digests that still wait."""
        if not (missing := file.keep_only(digests.values())):
            return missing
        chosen = {}
        for digest, texts in newest_texts(database, digests, missing, self._texts_left).items():
            if len(texts) <= self._texts_left:
                chosen[digest] = texts
                self._texts_left -= len(texts)
        file.add(encode_records(self._encoder, chosen))
        return missing - chosen.keys()

    def _weigh(
        self,
        database: sqlite3.Connection,
        wanted: Mapping[int, int],
        similarities: Mapping[int, float],
        total: int,
    ) -> dict[int, Evidence]:
        """Return the evidence for each candidate among the `wanted` records, by its number."""
        question = replace(self._question, limit=max(self._question.limit, _CANDIDATES))
        ids = names_in(question.text)
        named = [each for id in ids for each in tables.with_id(database, id) if each in wanted]
        nearest = heapq.nlargest(
            question.limit, wanted, key=lambda number: similarities.get(wanted[number], -1.0)
        )
        candidates = [
            *named,
            *tables.best(database, question, Terms(self._phrases)),
            *tables.best(database, question, self._terms),
            *(number for number in nearest if wanted[number] in similarities),
        ]
        weights = {
            term: rarity(tables.count_with(database, term), total) for term in self._terms.subject
        }

        def evidence(number: int) -> Evidence:
            has = partial(tables.has, database, number)
            similarity = similarities.get(wanted[number])
            return Evidence(
                is_named=number in named,
                phrases=sum(map(has, self._phrases)),
                word_share=sum(weights[t] for t in weights if has(t)) / sum(weights.values()),
                # A record that waits for its vectors competes by its words.
                closeness=CLOSE_ENOUGH
                if similarity is None
                else (similarity - self._model.baseline) / self._model.spread,
            )

        return {number: evidence(number) for number in dict.fromkeys(candidates)}
