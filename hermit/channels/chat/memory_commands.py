"""The chat commands for memory and recall."""

from hermit.channels.chat.command_context import CommandContext, CommandReply
from hermit.knowledge import memory
from hermit.knowledge.recall import search
from hermit.knowledge.recall.settings import recall_settings
from hermit.knowledge.recall.view import hits_for_a_phone
from hermit.model.knowledge.recall import RecallQuery

# "Remember when we moved?" and "forget it" are meant for the agent.
FACT_TO_REMEMBER = r"(?!.*[?\uff1f]\Z)(?:that\s+)?(\S.*)"
FACT_TO_FORGET = r"(?!(?:about\s+)?(?:it|that|this)\b(?:\W*\Z|[,.;!]))(?:(?:about|that)\s+)?(\S.*)"
_MOST_HITS = 5


def recall(ask: CommandContext, query: str) -> CommandReply:
    question = RecallQuery(text=query, limit=_MOST_HITS)
    hits = search.recall(ask.home, question, may_read_chat=True)
    return CommandReply(hits_for_a_phone(hits, recall_settings(ask.home).zone))


def remember(ask: CommandContext, text: str) -> CommandReply:
    return CommandReply(ask.change(lambda draft: memory.remember(draft, text)))


def forget(ask: CommandContext, text: str) -> CommandReply:
    return CommandReply(ask.change(lambda draft: memory.forget(draft, text)))
