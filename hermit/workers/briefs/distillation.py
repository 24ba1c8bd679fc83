"""Collects the chat that a distillation card reads.

The chat is added to the brief and not to the card, which keeps it out of git.
"""

from contextlib import suppress
from datetime import datetime, timedelta

from hermit.model.cards.card import DISTILLATION, Entry
from hermit.model.knowledge.forgetting import Forgotten, not_said_again, without_forgotten
from hermit.model.knowledge.memory import facts_in
from hermit.model.sessions.chat import ChatTurn
from hermit.model.text import decoded, head, quoted, tail
from hermit.store.layout import MEMORY
from hermit.store.local.chats import chats_of
from hermit.store.scan.home_state import HomeState

KEY_PREFIX = "distil since "
_MAX_LENGTH = 60_000
_FORGOTTEN = "The operator has taken these back. Do not remember or learn them, in any words:"


def chat_since(state: HomeState, since: datetime) -> list[ChatTurn]:
    """Return the logged turns since a time, oldest first, without what has been forgotten."""
    return _chat_and_forgotten(state, since)[0]


def _chat_and_forgotten(state: HomeState, since: datetime) -> tuple[list[ChatTurn], list[str]]:
    if not state.board.config.knowledge.channel_log:
        return [], []
    found = (each for chat in chats_of(state.home) for each in chat.exchanges_since(since))
    turns = sorted(found, key=lambda exchange: exchange.at)
    forgotten = _forgotten_since(state, since) if turns else []
    return without_forgotten(turns, forgotten), not_said_again(turns, forgotten)


def _forgotten_since(state: HomeState, since: datetime) -> list[Forgotten]:
    """Return the facts that commits have removed, by `forget` or by hand, and are still gone."""
    git, tip = state.home.git, state.snapshot.head.commit

    def facts(version: str | None) -> set[str]:
        return {each.text for each in facts_in(decoded(git.blob(version)))} if version else set()

    removed: dict[str, datetime] = {}
    for at, change in state.index.history.changes_since(tip, MEMORY, since) if tip else ():
        for fact in facts(change.old) - facts(change.new):
            removed.setdefault(fact, at + timedelta(seconds=1))  # git drops parts of a second
    present = facts(state.snapshot.committed.get(MEMORY))
    return [Forgotten(fact, at) for fact, at in removed.items() if fact not in present]


def _material_of(state: HomeState, entry: Entry) -> tuple[list[ChatTurn], list[str]]:
    if entry.source == DISTILLATION:
        with suppress(ValueError, TypeError):
            since = datetime.fromisoformat((entry.card.key or "").removeprefix(KEY_PREFIX))
            return _chat_and_forgotten(state, since)
    return [], []


def forgotten_for(state: HomeState, entry: Entry) -> list[str]:
    """Return the facts that a distillation card must not bring back."""
    return _material_of(state, entry)[1]


def chat_for(state: HomeState, entry: Entry) -> str:
    """Return the recent chat for a distillation card's brief, or "" for any other card.

    Only a card that gets some chat may use the `remember` tool.
    """
    exchanges, forgotten = _material_of(state, entry)
    turns = (
        f"operator, {each.at:%Y-%m-%d}:\n{quoted(head(each.said, 3000))}\n"
        f"The agent:\n{quoted(head(each.answer, 600))}"
        for each in exchanges
    )
    chat, listed = tail("\n\n".join(turns), _MAX_LENGTH), quoted("\n".join(forgotten))
    return f"{chat}\n\n{_FORGOTTEN}\n{listed}" if chat and forgotten else chat
