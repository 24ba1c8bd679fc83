"""Collects the chat that a distillation card reads.

The chat is added to the brief and not to the card, which keeps it out of git.
"""

from contextlib import suppress
from datetime import datetime

from hermit.model.cards.card import DISTILLATION, Entry
from hermit.model.sessions.chat import ChatTurn
from hermit.model.text import head, quoted, tail
from hermit.store.local.chats import chats_of
from hermit.store.scan.home_state import HomeState

KEY_PREFIX = "distil since "
_MAX_LENGTH = 60_000


def chat_since(state: HomeState, since: datetime) -> list[ChatTurn]:
    """Return the turns of every chat since a time, oldest first, if chats are logged."""
    if not state.board.config.knowledge.channel_log:
        return []
    found = (each for chat in chats_of(state.home) for each in chat.exchanges_since(since))
    return sorted(found, key=lambda exchange: exchange.at)


def chat_for(state: HomeState, entry: Entry) -> str:
    """Return the recent chat for a distillation card's brief, or "" for any other card.

    Only a card that gets some chat may use the `remember` tool.
    """
    exchanges = []
    if entry.source == DISTILLATION:
        with suppress(ValueError, TypeError):
            since = datetime.fromisoformat((entry.card.key or "").removeprefix(KEY_PREFIX))
            exchanges = chat_since(state, since)
    turns = (
        f"operator, {each.at:%Y-%m-%d}:\n{quoted(head(each.said, 3000))}\n"
        f"The agent:\n{quoted(head(each.answer, 600))}"
        for each in exchanges
    )
    return tail("\n\n".join(turns), _MAX_LENGTH)
