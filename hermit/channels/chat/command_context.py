"""The context that every chat command receives, and the reply that it returns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

from hermit.actions.commands import as_operator
from hermit.actions.intake.intake import take_card
from hermit.channels.chat.delays import delay_message
from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.notice import Notice, Topic
from hermit.model.sessions.chat import ChatMessage
from hermit.model.sessions.chat_events import ChatEvent
from hermit.model.text import head
from hermit.store import action_tokens
from hermit.store.home import Home
from hermit.store.local.chats import Chat
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import clock, read_home
from hermit.views.overview import Overview
from hermit.workers.secrets import secrets_of_home

T = TypeVar("T")
_LONGEST_KEPT = 4000


class CommandReply(NamedTuple):
    """The answer that a chat command sends back to the operator."""

    text: str
    card: str | None = None  # the id of the card that the answer is about
    on_reply: str | None = None  # a command, which the text of a reply to this answer completes
    with_diff: bool = False  # attach that card's diff
    asks: Notice | None = None  # the notice that a bare `yes` or `no` after this answers


@record
class CommandContext:
    """The message that a chat command came in, with the means to read and change the home."""

    home: Home
    id: str  # the message's id, which is the same if it is delivered again
    chat: Chat
    origin: str  # the chat or terminal that the answer goes to
    notice: Notice | None = None  # the notice whose button was pressed, or that was replied to
    replies_to: Notice | None = None  # the notice that it replies to, even if not with a command
    sent_at: datetime | None = None  # when it was written, if it came late
    is_explicit: bool = False  # the command had a slash, or came from a button

    @contextmanager
    def reading(self) -> Iterator[HomeState]:
        """Scan the home, and yield its state for reading."""
        with Index(self.home) as index:
            yield read_home(index)

    def change(self, work: Callable[[Draft], T]) -> T:
        """Run `work` in a transaction as the operator, unless `notice` is out of date."""

        def if_unchanged(draft: Draft) -> T:
            if self.notice and self.notice.card in draft.board.card_edits:
                take_card(draft, self.notice.card or "")
            self.require_unchanged(draft.state)
            return work(draft)

        return as_operator(self.home, if_unchanged)

    def require_unchanged(self, state: HomeState) -> None:
        """Refuse if the command answers a notice whose subject has changed since it was sent."""
        notice = self.notice
        if notice and not action_tokens.is_token_current(state, notice):
            entry = state.board.cards.get(notice.card or "")
            now = f" It is in {entry.status}/; send: why {entry.id}" if entry else " Send: status"
            raise Refusal(f"{notice.card or 'That'} has changed since, so nothing was done.{now}")

    def send_to_agent(self, text: str, files: Sequence[Path] = ()) -> None:
        """Queue a message for the agent, with copies of the files that came with it.

        The text is redacted first, since the chat's log keeps it.
        """
        names = tuple(file.name for file in files)
        text = secrets_of_home(self.home).clean(text.strip() or f"(sent {', '.join(names)})")
        at = self.sent_at or clock()
        message = ChatMessage(id=self.id, at=at, origin=self.origin, text=text, files=names)
        self.chat.add_event(ChatEvent(at=at, is_from_operator=True))
        self.chat.add(message, files)

    def record_command(self, command: str, reply: CommandReply | None) -> None:
        """Keep a command and any reply to it among the chat's events, for the agent and `yes`."""
        clean, now = secrets_of_home(self.home).clean, clock()
        notice = None
        if reply:
            plain = Notice(at=now, topic=Topic.CHAT, text="", card=reply.card, key=self.id)
            text = head(clean(reply.text), _LONGEST_KEPT)
            notice = replace(reply.asks or plain, topic=Topic.CHAT, text=text)
        typed = clean(command) if reply else None
        self.chat.add_event(ChatEvent(at=now, is_from_operator=True, command=typed, notice=notice))

    def stall_message(self) -> str | None:
        """Return why no answer can come, if the watcher is stalled and cannot say so itself."""
        with self.reading() as state:
            stalls = [each for each in Overview(state).stalls if each.code != "no_watcher"]
        return delay_message(stalls[0]) if stalls else None

    def close_conversation(self) -> None:
        """Queue a request to end the conversation, so that the next message starts a new one."""
        self.chat.add(ChatMessage(id=self.id, at=clock(), origin=self.origin))
