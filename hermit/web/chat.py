"""Runs the dashboard's side of the chat, which is the same conversation as `hermit chat`."""

import threading
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from secrets import token_hex

from hermit.actions.commands import require_operator
from hermit.channels.chat.command_context import CommandContext
from hermit.channels.chat.commands import parse_command
from hermit.channels.chat.terminal import main_chat
from hermit.channels.notices.composing import diff_text
from hermit.model.errors import Refusal
from hermit.model.rules import why
from hermit.model.sessions.chat import DASHBOARD
from hermit.store.home import Home
from hermit.store.local.chats import Chat
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import clock, read_home
from hermit.web.forms import Outcome, PostedForm
from hermit.web.page_context import Context, PageContext, Query

_MOST_SHOWN = 40
_OLDEST_SHOWN = timedelta(days=7)


@dataclass
class Exchange:
    """One message of the operator's, with its answer or the reason why it has none yet."""

    at: datetime
    said: str
    answer: str = ""
    is_command: bool = False  # its answer is plain text, where an agent's is Markdown
    received: list[str] = field(default_factory=list)

    def add_answer(self, text: str) -> None:
        """Add a text that Hermit left about the message, such as a delay and then the answer."""
        self.received.append(text)
        self.answer = "\n\n".join(self.received)


class DashboardChat:
    """The chat page and its form. The watcher runs the agent's turns.

    The chat's log has only the turns that an agent answered. The rest of what was said here, such
    as commands and failures, is kept in memory until the server stops.
    """

    def __init__(self, home: Home) -> None:
        self._home = home
        self._exchanges: dict[str, Exchange] = {}  # by the message's id
        self._lock = threading.Lock()

    def send(self, form: PostedForm) -> Outcome:
        """Run the chat command in a form, or queue its text for the agent."""
        require_operator()
        if not (text := form["text"].strip()):
            raise Refusal("the message is empty; give its text")
        with Index(self._home) as index:
            state = read_home(index)
        context = CommandContext(
            home=self._home, id=f"chat-{token_hex(6)}", chat=main_chat(state), origin=DASHBOARD
        )
        exchange = Exchange(clock(), state.secrets.clean(text))
        if (command := parse_command(text)) and command.is_meant(context):
            reply = command.run(context)
            card = reply.card if reply.with_diff else None
            exchange.answer = diff_text(self._home, card) if card else reply.text
            exchange.is_command = True
        elif state.board.other_dispatcher:
            raise Refusal(f"{why.other_dispatcher(state.board, state.now).cause}; chat there")
        with self._lock:
            if not exchange.is_command:
                context.send_to_agent(text)
            self._exchanges[context.id] = exchange
            self._exchanges = dict(list(self._exchanges.items())[-_MOST_SHOWN:])
        return Outcome("")

    def page(self, page_context: PageContext, query: Query) -> Context:
        """Return the latest exchanges of the conversation, oldest first."""
        chat = main_chat(page_context.state)
        # In this order, since a message is logged before it stops waiting.
        waiting = {each.id: Exchange(each.at, each.text) for each in chat.waiting() if each.text}
        known = waiting | _answered(page_context.state, chat)
        with self._lock:
            for message_id, text in chat.take_answers(DASHBOARD):
                earlier = known.get(message_id) or Exchange(page_context.now, "")
                self._exchanges.setdefault(message_id, earlier).add_answer(text)
            known |= self._exchanges
        in_order = sorted(known.items(), key=lambda pair: pair[1].at)
        return {"exchanges": in_order[-_MOST_SHOWN:], "waiting": waiting.keys()}


def _answered(state: HomeState, chat: Chat) -> dict[str, Exchange]:
    """Return the answered turns. The log, if it is kept, has each in full."""
    turns = [*chat.conversation().recent, *chat.exchanges_since(state.now - _OLDEST_SHOWN)]
    return {turn.card: Exchange(turn.at, turn.said, turn.answer) for turn in turns}
