"""The chat commands for memory and recall."""

from hermit.actions import memory, recalling
from hermit.channels.asking import Ask, Reply
from hermit.model.recall import Question
from hermit.reports.recall_view import hits_for_a_phone
from hermit.store.recall_settings import recall_settings

# "Remember when we moved?" and "forget it" are meant for the agent.
FACT_TO_REMEMBER = r"(?!.*[?\uff1f]\Z)(?:that\s+)?(\S.*)"
FACT_TO_FORGET = r"(?!(?:about\s+)?(?:it|that|this)\b(?:\W*\Z|[,.;!]))(?:(?:about|that)\s+)?(\S.*)"
_MOST_HITS = 5


def recall(ask: Ask, query: str) -> Reply:
    question = Question(text=query, limit=_MOST_HITS)
    hits = recalling.recall(ask.home, question, may_read_chat=True)
    return Reply(hits_for_a_phone(hits, recall_settings(ask.home).zone))


def remember(ask: Ask, text: str) -> Reply:
    return Reply(ask.change(lambda draft: memory.remember(draft, text)))


def forget(ask: Ask, text: str) -> Reply:
    return Reply(ask.change(lambda draft: memory.forget(draft, text)))
