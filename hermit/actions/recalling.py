"""Recall, for whoever asks: the operator, a conversation, or another worker."""

import re
from datetime import datetime, time, timedelta, tzinfo

from hermit.model.errors import Refusal
from hermit.model.moments import read_moment
from hermit.model.recall import Hit, Question, Source, read_kinds
from hermit.store import recall_index
from hermit.store.home import Home
from hermit.store.recall_settings import recall_settings


def read_question(
    text: str,
    now: datetime,
    zone: tzinfo | None,
    *,
    kind: str | None = None,
    since: str | None = None,
    until: str | None = None,
    limit: int = 10,
) -> Question:
    if not text.strip():
        raise Refusal("the query is empty; say what to look for")
    end = read_moment(until, now, zone) if until else None
    if end and until and not re.search(r"\d:\d", until) and end.astimezone(zone).time() == time():
        # A day counts to its end.
        end += timedelta(days=1, microseconds=-1)
    start = read_moment(since, now, zone) if since else None
    return Question(text=text, kinds=read_kinds(kind), since=start, until=end, limit=limit)


def recall(home: Home, question: Question, *, may_read_chat: bool) -> list[Hit]:
    is_logged = recall_settings(home).channel_log
    if question.kinds == (Source.CHAT,) and not may_read_chat:
        raise Refusal("only the operator and a conversation may recall chat; leave out the kind")
    if question.kinds == (Source.CHAT,) and not is_logged:
        raise Refusal("chat is not kept; `hermit config.set knowledge.channel_log true` keeps it")
    if may_read_chat and not is_logged:
        recall_index.drop_chat_index(home)
    return recall_index.search(home, question, with_chat=may_read_chat and is_logged)
