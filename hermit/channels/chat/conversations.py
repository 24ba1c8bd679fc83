"""The watcher's duty to the chats: each message becomes a card in its turn, and gets its answer."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from hermit.actions.cards import cards
from hermit.channels.chat.delays import delay_of, is_open, must_wait
from hermit.model.board import Board
from hermit.model.cards.card import SCRATCH, Card, Entry
from hermit.model.cards.events import WATCHER, Event, EventType, Status
from hermit.model.errors import did_you_mean
from hermit.model.notice import Notice, Topic
from hermit.model.rules.why import NOTHING, Why
from hermit.model.sessions.chat import BEHIND, ChatMessage, ChatTurn
from hermit.model.sessions.session import Session
from hermit.periodic_job import NextRun, Transact
from hermit.store.local import outbox
from hermit.store.local.chats import REPLY, Chat, chats_of
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import clock
from hermit.system.folders import remove_folder
from hermit.views.overview import Overview

_ARCHIVING = {Status.DONE: EventType.ARCHIVED, Status.BLOCKED: EventType.SUPERSEDED}
_BEHIND = Why(BEHIND, "I am still on an earlier message", NOTHING)


class ConversationsJob:
    def close(self) -> None:
        """It holds nothing."""

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        closings = [_tick(state, transact, chat) for chat in chats_of(state.home)]
        return NextRun(min(filter(None, closings), default=None))


def _tick(state: HomeState, transact: Transact, chat: Chat) -> datetime | None:
    """Returns when its conversation closes by itself."""
    while True:
        closes_at = _close_if_due(state, chat)
        waiting = chat.waiting()
        if not waiting:
            return closes_at
        state.cards.load([waiting[0].id])
        if not _advance(state, transact, chat, waiting):
            return None


def _close_if_due(state: HomeState, chat: Chat) -> datetime | None:
    """A message that came in time keeps it open, unless it has grown too large."""
    config, conversation, waiting = state.board.config, chat.conversation(), chat.waiting()
    closes_at = conversation.closes_at(config.chat, config.zone)
    if closes_at is None or state.now < closes_at:
        return closes_at
    is_too_large = conversation.context >= config.chat.max_context
    if not waiting or (not waiting[0].has_card and (is_too_large or closes_at <= waiting[0].at)):
        id, origin = f"handoff-{conversation.session}", conversation.origin or chat.name
        chat.add(ChatMessage(id=id, at=state.now, origin=origin), first=True)
    return None


def _advance(state: HomeState, transact: Transact, chat: Chat, waiting: list[ChatMessage]) -> bool:
    """Whether the first message is dealt with."""
    said = waiting[0]
    entry = state.board.cards.get(said.id)
    if state.board.is_being_edited(said.id):
        return False
    if entry is None and not said.has_card:
        if said.text is None and not _can_hand_off(state, chat):
            chat.save(chat.conversation().closed(said.id, None))
            chat.remove(said)
            return True
        if lack := _lack_of_profile(state.board):
            _conclude(state, chat, said, None, lack)
            chat.remove(said)
            return True
        transact(partial(_make_card, said))
        chat.update(replace(said, has_card=True))
        return False
    cause = None
    if entry and _is_dropped(entry, waiting):
        cause = "you closed the conversation, and the call was not allowed"
    elif entry and is_open(entry):
        _say_why(chat, waiting, delay_of(state, entry))
        return False
    _conclude(state, chat, said, entry, cause)
    if entry and entry.status in _ARCHIVING:
        transact(partial(_archive, said))
    chat.remove(said)
    return True


def _is_dropped(turn: Entry, waiting: list[ChatMessage]) -> bool:
    """`new` must not wait behind a question that the operator leaves unanswered."""
    asked = turn.tally.arrival if turn.is_asking else None
    return bool(asked and any(each.text is None and each.at >= asked.at for each in waiting[1:]))


def _profile(board: Board) -> str:
    return board.config.chat.profile or board.config.default_profile


def _lack_of_profile(board: Board) -> str | None:
    """A card would keep the wrong name, and hold up the chat even once the setting is mended."""
    name = _profile(board)
    if name in board.profiles or name in board.broken_profiles:
        return None
    hint = did_you_mean(name, board.profiles)
    return f"there is no profile {name}{hint}; set chat.profile in state/config.yaml"


def _can_hand_off(state: HomeState, chat: Chat) -> bool:
    last = state.ended_session(chat.conversation().session or "")
    return last is not None and last.conversation is not None


def _make_card(said: ChatMessage, draft: Draft) -> None:
    settings = draft.board.config.chat
    if said.id not in draft.state.cards.ids:
        card = Card(
            title="Answer a message" if said.text else "Close a conversation",
            assignee=_profile(draft.board),
            model=settings.model,
            workspace=SCRATCH,
        )
        cards.create(draft, card, Status.TODO, WATCHER, said.source, said.id)


def _archive(said: ChatMessage, draft: Draft) -> None:
    if (entry := draft.board.cards.get(said.id)) and (kind := _ARCHIVING.get(entry.status)):
        draft.log(entry, Event(at=draft.now, event=kind, by=WATCHER, to=Status.ARCHIVED))


def _say_why(chat: Chat, waiting: list[ChatMessage], delay: Why | None) -> None:
    for place, said in enumerate(waiting):
        reason = delay
        if reason is None and any(each.text for each in waiting[:place]):
            reason = None if said.told_why else _BEHIND
        if said.text and reason and reason.code != said.told_why:
            _tell(chat, said, reason.code, must_wait(reason))
            chat.update(replace(said, told_why=reason.code))
        elif delay is None and said.is_held:
            chat.update(replace(said, told_why=BEHIND))


def _conclude(
    state: HomeState, chat: Chat, said: ChatMessage, entry: Entry | None, cause: str | None
) -> None:
    """Each step can be done again after a crash."""
    config, conversation = state.board.config, chat.conversation()
    sessions = state.sessions_of(entry) if entry else []
    answer = _answer_of(state, sessions[-1]) if sessions else None
    if conversation.last_turn == said.id:
        pass  # only its card is left to archive
    elif said.text is None:
        chat.save(conversation.closed(said.id, answer))
    elif answer is None:
        cause = cause or (Overview(state).why(said.id).cause if entry else "its card was deleted")
        _tell(chat, said, "answer", f"I could not answer that: {cause}")
    else:
        _tell(chat, said, "answer", "\n\n".join(filter(None, [answer, config.sign_off])))
        exchange = ChatTurn(at=state.now, card=said.id, said=said.text, answer=answer)
        if config.knowledge.channel_log:
            chat.log(exchange)
        chat.save(conversation.after(said, exchange, sessions[-1].id, sessions[-1].context or 0))
    if not config.knowledge.channel_log:
        for session in sessions:
            with suppress(OSError):
                remove_folder(state.home.session_folder(session.id))


def _answer_of(state: HomeState, session: Session) -> str | None:
    file = state.home.session_folder(session.id) / REPLY
    is_there = session.outcome is EventType.COMPLETED and file.exists()
    return file.read_text(encoding="utf-8") if is_there else None


def _tell(chat: Chat, said: ChatMessage, kind: str, text: str) -> None:
    if said.is_from_terminal:
        chat.leave_for_terminal(said, kind, text)
    else:
        key = f"chat {said.id} {kind}"
        outbox.post(
            chat.home, Notice(at=clock(), topic=Topic.CHAT, text=text, to=said.origin, key=key)
        )
