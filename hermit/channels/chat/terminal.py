"""Runs `hermit chat`, the conversation with an agent in a terminal.

If no watcher is running, it starts the session for each turn and records its outcome by itself.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from secrets import token_hex

from hermit.actions.commands import change, require_operator, transact_in
from hermit.actions.intake import intake
from hermit.channels.chat.command_context import CommandContext
from hermit.channels.chat.commands import parse_command
from hermit.channels.chat.conversations import ConversationsJob
from hermit.channels.chat.delays import delay_of, is_open
from hermit.channels.notices.composing import diff_text
from hermit.channels.settings import ResolvedChannels
from hermit.dispatch.dispatcher import Dispatcher, plan_for
from hermit.dispatch.endings import ended_sessions
from hermit.model.errors import Refusal
from hermit.model.rules import why
from hermit.model.sessions.chat import TERMINAL, ChatMessage
from hermit.store.local.chats import Chat
from hermit.store.local.watcher_status import WatcherStatusFiles
from hermit.store.scan.debounce import is_settled
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import clock, read_home
from hermit.workers.standby import Supervisors

_POLL = 0.1


def main_chat(state: HomeState) -> Chat:
    """Return the chat that the terminal and the dashboard join.

    If a bot is set up, that is the chat that the primary bot sends notices to.
    """
    return Chat(state.home, ResolvedChannels.of(state.home, state.board.config).main_chat)


class TerminalChat:
    """The terminal's side of the main chat."""

    def __init__(self, state: HomeState) -> None:
        require_operator()
        self._home, self._board = state.home, state.board
        self._chat = main_chat(state)

    def unread(self) -> list[str]:
        """Return the answers that wait for the terminal, and mark them as read."""
        return [text for _, text in self._chat.take_answers(TERMINAL)]

    def send(self, text: str) -> Iterator[str]:
        """Send a command or a message, and yield the answer or the reason why it must wait.

        An answer that must wait is shown by the next `hermit chat`.
        """
        context = CommandContext(
            home=self._home, id=f"chat-{token_hex(6)}", chat=self._chat, origin=TERMINAL
        )
        if (command := parse_command(text)) and command.is_meant(context):
            reply = command.run(context)
            yield (
                diff_text(self._home, reply.card) if reply.with_diff and reply.card else reply.text
            )
        elif self._board.other_dispatcher:
            raise Refusal(f"{why.other_dispatcher(self._board, clock()).cause}; chat there")
        else:
            context.send_to_agent(text)
        # A command, such as `resume`, may have freed an earlier message.
        if self._unanswered_message() is None or self._board.other_dispatcher:
            return
        if stall := context.stall_message():
            yield stall
        else:
            yield from self._await_answer()

    def _await_answer(self) -> Iterator[str]:
        with Index(self._home) as index, Supervisors(self._home) as supervisors:
            dispatcher = Dispatcher(supervisors, only_chat=True)
            while self._is_answer_coming(index):
                if WatcherStatusFiles(self._home.private).running() is None:
                    _step(read_home(index), dispatcher)
                    supervisors.keep_spare(False)
                yield from self.unread()
                time.sleep(_POLL)
        yield from self.unread()

    def _unanswered_message(self) -> ChatMessage | None:
        """Return the latest message from the terminal that has no answer yet."""
        own = (each for each in reversed(self._chat.waiting()) if each.is_from_terminal)
        return next((each for each in own if each.text), None)

    def _is_answer_coming(self, index: Index) -> bool:
        message = self._unanswered_message()
        if message is None or not message.is_held:
            return message is not None
        state, first = read_home(index), next(iter(self._chat.waiting()), message)
        turn = state.board.cards.get(first.id)
        delay = delay_of(state, turn) if turn and is_open(turn) else None
        return delay is None or delay.code != message.told_why


def _step(state: HomeState, dispatcher: Dispatcher) -> None:
    """Do the part of a watcher's step that a chat needs, for when no watcher is running."""
    ended = [each for each in ended_sessions(state) if each.is_chat]
    if any(is_settled(each.takes_at, state.now) for each in intake.pending(state)):
        change(state.home, intake.take_settled)  # a turn waits for a saved profile or config
    if ended or any(state.board.cards[id].is_chat for id in plan_for(state).claims):
        with ExitStack() as standbys:
            change(state.home, partial(dispatcher.advance, ended=ended, unless_committed=standbys))
    else:
        ConversationsJob().tick(state, transact_in(state.home))
