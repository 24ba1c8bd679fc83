"""The chat commands `recall`, `remember` and `forget`."""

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


def recall(context: CommandContext, query: str) -> CommandReply:
    """Search the home's history and chats, and reply with the best few hits."""
    question = RecallQuery(text=query, limit=_MOST_HITS)
    hits = search.recall(context.home, question, may_read_chat=True)
    return CommandReply(hits_for_a_phone(hits, recall_settings(context.home).zone))


def remember(context: CommandContext, text: str) -> CommandReply:
    """Add a fact to the memory that every brief includes."""
    return CommandReply(context.change(lambda draft: memory.remember(draft, text)))


def forget(context: CommandContext, text: str) -> CommandReply:
    """Remove a fact from the memory that every brief includes."""
    return CommandReply(context.change(lambda draft: memory.forget(draft, text)))
