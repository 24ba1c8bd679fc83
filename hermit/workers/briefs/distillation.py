"""The chat that a distillation reads. It joins the brief and not the card, so it is not in git."""

from contextlib import suppress
from datetime import datetime

from hermit.model.cards.card import DISTILLATION, Entry
from hermit.model.sessions.chat import ChatTurn
from hermit.model.text import head, quoted, tail
from hermit.store.local.chats import chats_of
from hermit.store.scan.home_state import HomeState

KEY_PREFIX = "distil since "
_ROOM = 60_000


def chat_since(state: HomeState, since: datetime) -> list[ChatTurn]:
    if not state.board.config.knowledge.channel_log:
        return []
    found = (each for chat in chats_of(state.home) for each in chat.exchanges_since(since))
    return sorted(found, key=lambda exchange: exchange.at)


def chat_for(state: HomeState, entry: Entry) -> str:
    """Empty for any other card. Only a card that has some may use `remember`."""
    exchanges = []
    if entry.source == DISTILLATION:
        with suppress(ValueError, TypeError):
            since = datetime.fromisoformat((entry.card.key or "").removeprefix(KEY_PREFIX))
            exchanges = chat_since(state, since)
    told = (
        f"operator, {each.at:%Y-%m-%d}:\n{quoted(head(each.said, 3000))}\n"
        f"The agent:\n{quoted(head(each.answer, 600))}"
        for each in exchanges
    )
    return tail("\n\n".join(told), _ROOM)
