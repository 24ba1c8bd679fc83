"""The periodic job that turns each chat message into a card, and sends back the agent's answer."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from hermit.actions.cards import cards
from hermit.channels.chat.delays import delay_message, delay_of, is_open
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
    """Answers the waiting messages of each chat in order, and closes idle conversations."""

    def close(self) -> None:
        """Do nothing: this job keeps no state in memory."""

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        closings = [_tick(state, transact, chat) for chat in chats_of(state.home)]
        return NextRun(min(filter(None, closings), default=None))


def _tick(state: HomeState, transact: Transact, chat: Chat) -> datetime | None:
    """Advance one chat's waiting messages, and return when its conversation closes by itself."""
    while True:
        closes_at = _close_if_due(state, chat)
        waiting = chat.waiting()
        if not waiting:
            return closes_at
        state.cards.load([waiting[0].id])
        if not _advance(state, transact, chat, waiting):
            return None


def _close_if_due(state: HomeState, chat: Chat) -> datetime | None:
    """Queue the end of a conversation that has expired, or else return when it expires.

    A message that arrived in time keeps the conversation open, unless its context has grown too
    large.
    """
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
    """Take the next step for the first waiting message, and return whether it is finished."""
    message = waiting[0]
    entry = state.board.cards.get(message.id)
    if state.board.is_being_edited(message.id):
        return False
    if entry is None and not message.has_card:
        if message.text is None and not _can_hand_off(state, chat):
            chat.save(chat.conversation().closed(message.id, None))
            chat.remove(message)
            return True
        if error := _missing_profile_error(state.board):
            _finish_turn(state, chat, message, None, error)
            chat.remove(message)
            return True
        transact(partial(_make_card, message))
        chat.update(replace(message, has_card=True))
        return False
    cause = None
    if entry and _is_dropped(entry, waiting):
        cause = "you closed the conversation, and the call was not allowed"
    elif entry and is_open(entry):
        _explain_delays(chat, waiting, delay_of(state, entry))
        return False
    _finish_turn(state, chat, message, entry, cause)
    if entry and entry.status in _ARCHIVING:
        transact(partial(_archive, message))
    chat.remove(message)
    return True


def _is_dropped(turn: Entry, waiting: list[ChatMessage]) -> bool:
    """Return whether the operator sent `new` instead of answering this turn's question.

    `new` must not wait forever behind a question that stays unanswered.
    """
    asked = turn.tally.arrival if turn.is_asking else None
    return bool(asked and any(each.text is None and each.at >= asked.at for each in waiting[1:]))


def _profile(board: Board) -> str:
    return board.config.chat.profile or board.config.default_profile


def _missing_profile_error(board: Board) -> str | None:
    """Return an error message if the profile for chats does not exist.

    No card is made then. It would keep the wrong name, and hold up the chat even after the setting
    is fixed.
    """
    name = _profile(board)
    if name in board.profiles or name in board.broken_profiles:
        return None
    hint = did_you_mean(name, board.profiles)
    return f"there is no profile {name}{hint}; set chat.profile in state/config.yaml"


def _can_hand_off(state: HomeState, chat: Chat) -> bool:
    last = state.ended_session(chat.conversation().session or "")
    return last is not None and last.conversation is not None


def _make_card(message: ChatMessage, draft: Draft) -> None:
    settings = draft.board.config.chat
    if not draft.state.cards.has(message.id):
        card = Card(
            title="Answer a message" if message.text else "Close a conversation",
            assignee=_profile(draft.board),
            model=settings.model,
            workspace=SCRATCH,
        )
        cards.create(draft, card, Status.TODO, WATCHER, message.source, message.id)


def _archive(message: ChatMessage, draft: Draft) -> None:
    if (entry := draft.board.cards.get(message.id)) and (kind := _ARCHIVING.get(entry.status)):
        draft.log(entry, Event(at=draft.now, event=kind, by=WATCHER, to=Status.ARCHIVED))


def _explain_delays(chat: Chat, waiting: list[ChatMessage], delay: Why | None) -> None:
    """Tell the operator why each waiting message has no answer yet, once for each reason."""
    for place, message in enumerate(waiting):
        reason = delay
        if reason is None and any(each.text for each in waiting[:place]):
            reason = None if message.told_why else _BEHIND
        if message.text and reason and reason.code != message.told_why:
            _send(chat, message, reason.code, delay_message(reason))
            chat.update(replace(message, told_why=reason.code))
        elif delay is None and message.is_held:
            chat.update(replace(message, told_why=BEHIND))


def _finish_turn(
    state: HomeState, chat: Chat, message: ChatMessage, entry: Entry | None, cause: str | None
) -> None:
    """Send the answer to a message, or why there is none, and update the conversation.

    Each step is safe to repeat after a crash.
    """
    config, conversation = state.board.config, chat.conversation()
    sessions = state.sessions_of(entry) if entry else []
    answer = _answer_of(state, sessions[-1]) if sessions else None
    receipts = chat.receipts(message)
    if conversation.last_turn == message.id:
        pass  # only its card is left to archive
    elif message.text is None:
        chat.save(conversation.closed(message.id, answer))
    elif answer is None:
        cause = cause or (
            Overview(state).why(message.id).cause if entry else "its card was deleted"
        )
        _send(chat, message, "answer", f"I could not answer that: {cause}\n\n{receipts}".strip())
    else:
        answer = "\n\n".join(filter(None, [answer, receipts]))
        _send(chat, message, "answer", "\n\n".join(filter(None, [answer, config.sign_off])))
        turn = ChatTurn(
            at=state.now, said_at=message.at, card=message.id, said=message.text, answer=answer
        )
        if config.knowledge.channel_log:
            chat.log(turn)
        chat.save(conversation.after(message, turn, sessions[-1].id, sessions[-1].context or 0))
    if not config.knowledge.channel_log:
        for session in sessions:
            with suppress(OSError):
                remove_folder(state.home.session_folder(session.id))


def _answer_of(state: HomeState, session: Session) -> str | None:
    file = state.home.session_folder(session.id) / REPLY
    is_there = session.outcome is EventType.COMPLETED and file.exists()
    return file.read_text(encoding="utf-8") if is_there else None


def _send(chat: Chat, message: ChatMessage, kind: str, text: str) -> None:
    if message.is_local:
        chat.leave_answer(message, kind, text)
    else:
        key = f"chat {message.id} {kind}"
        outbox.post(
            chat.home, Notice(at=clock(), topic=Topic.CHAT, text=text, to=message.origin, key=key)
        )
