"""Parses a recall query and runs it, for the operator, a conversation or a worker."""

import heapq
import re
from datetime import datetime, time, timedelta, tzinfo
from itertools import islice

from hermit.embeddings.installed_models import (
    HOW_TO_ADD,
    ModelUnusable,
    installed_models,
)
from hermit.knowledge.recall import tables
from hermit.knowledge.recall.index import RecallIndex, drop_chat_index, indexes_of
from hermit.knowledge.recall.settings import recall_settings
from hermit.model.errors import Refusal
from hermit.model.fields.past_times import read_moment
from hermit.model.knowledge.recall import (
    LONGEST_QUERY,
    Hit,
    RecallQuery,
    RecordType,
    Results,
    read_kinds,
)
from hermit.model.knowledge.search_words import Terms, terms_of
from hermit.store.home import Home


def read_query(
    text: str,
    now: datetime,
    zone: tzinfo | None,
    *,
    kind: str | None = None,
    since: str | None = None,
    until: str | None = None,
    limit: int = 10,
) -> RecallQuery:
    """Return the query for a search text and its filters as typed, or refuse a bad one."""
    if not text.strip():
        raise Refusal("the query is empty; say what to look for")
    end = read_moment(until, now, zone) if until else None
    if end and until and not re.search(r"\d:\d", until) and end.astimezone(zone).time() == time():
        # A day counts to its end.
        end += timedelta(days=1, microseconds=-1)
    start = read_moment(since, now, zone) if since else None
    return RecallQuery(text=text, kinds=read_kinds(kind), since=start, until=end, limit=limit)


def recall(home: Home, question: RecallQuery, *, may_read_chat: bool) -> Results:
    """Search the home, and also the chat if it is logged and the caller may read it."""
    is_logged = recall_settings(home).channel_log
    if question.kinds == (RecordType.CHAT,) and not may_read_chat:
        raise Refusal("only the operator and a conversation may recall chat; leave out the kind")
    if question.kinds == (RecordType.CHAT,) and not is_logged:
        raise Refusal("chat is not kept; `hermit config.set knowledge.channel_log true` keeps it")
    if may_read_chat and not is_logged:
        drop_chat_index(home)
    if len(question.text) > LONGEST_QUERY:
        raise Refusal(f"a query may have {LONGEST_QUERY:,} characters; ask with fewer words")
    terms = terms_of(question.text)
    if not terms.subject:
        return Results([])
    indexes = indexes_of(home, with_chat=may_read_chat and is_logged)
    try:
        if models := installed_models():
            from hermit.knowledge.recall.fused_search import search

            return search(home, indexes, models, question, terms)
    except ModelUnusable as error:
        return Results(_by_words(indexes, question, terms), f"Only words were searched: {error}")
    hits = _by_words(indexes, question, terms)
    # The hint is for the operator. A worker cannot install anything.
    return Results(hits, HOW_TO_ADD if may_read_chat and not hits else None)


def _by_words(indexes: list[RecallIndex], question: RecallQuery, terms: Terms) -> list[Hit]:
    found = [each.use(lambda database: tables.find(database, question, terms)) for each in indexes]
    # Scores from two indexes cannot be compared, so rank by matched terms and alternate on ties.
    ranked = heapq.merge(*map(enumerate, found), key=lambda each: (-each[1].terms, each[0]))
    return [hit for _, hit in islice(ranked, question.limit)]
