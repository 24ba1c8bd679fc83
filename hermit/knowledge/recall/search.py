"""Parses a recall query and runs it, for the operator, a conversation or a worker."""

import re
from datetime import datetime, time, timedelta, tzinfo

from hermit.knowledge.recall import index
from hermit.knowledge.recall.settings import recall_settings
from hermit.model.errors import Refusal
from hermit.model.fields.past_times import read_moment
from hermit.model.knowledge.recall import Hit, RecallQuery, RecordType, read_kinds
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


def recall(home: Home, question: RecallQuery, *, may_read_chat: bool) -> list[Hit]:
    """Search the home, and also the chat if it is logged and the caller may read it."""
    is_logged = recall_settings(home).channel_log
    if question.kinds == (RecordType.CHAT,) and not may_read_chat:
        raise Refusal("only the operator and a conversation may recall chat; leave out the kind")
    if question.kinds == (RecordType.CHAT,) and not is_logged:
        raise Refusal("chat is not kept; `hermit config.set knowledge.channel_log true` keeps it")
    if may_read_chat and not is_logged:
        index.drop_chat_index(home)
    return index.search(home, question, with_chat=may_read_chat and is_logged)
