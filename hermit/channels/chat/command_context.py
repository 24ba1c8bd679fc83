"""What a chat command is given, and what it gives back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from hermit.actions.commands import as_operator
from hermit.actions.intake.intake import take_card
from hermit.channels.chat.delays import must_wait
from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.notice import Notice
from hermit.model.sessions.chat import ChatMessage
from hermit.store import action_tokens
from hermit.store.home import Home
from hermit.store.local.chats import Chat
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import clock, look
from hermit.views.overview import Overview
from hermit.workers.secrets import secrets_of_home

T = TypeVar("T")


class CommandReply(NamedTuple):
    text: str
    card: str | None = None
    on_reply: str | None = None  # the command that a reply to it completes
    with_diff: bool = False


@record
class CommandContext:
    home: Home
    id: str  # the same if the message comes again
    chat: Chat
    origin: str  # where the answer goes
    notice: Notice | None = None  # whose button was pressed, or that was replied to

    @contextmanager
    def reading(self) -> Iterator[HomeState]:
        with Index(self.home) as index:
            yield look(index)

    def change(self, work: Callable[[Draft], T]) -> T:
        def if_unchanged(draft: Draft) -> T:
            if self.notice and self.notice.card in draft.board.card_edits:
                take_card(draft, self.notice.card or "")
            self.require_unchanged(draft.state)
            return work(draft)

        return as_operator(self.home, if_unchanged)

    def require_unchanged(self, state: HomeState) -> None:
        notice = self.notice
        if notice and not action_tokens.still_holds(state, notice):
            entry = state.board.cards.get(notice.card or "")
            now = f" It is in {entry.status}/; send: why {entry.id}" if entry else " Send: status"
            raise Refusal(f"{notice.card or 'That'} has changed since, so nothing was done.{now}")

    def say(self, text: str) -> None:
        """Pass a message to the agent. It is kept in the chat's log, so it is redacted first."""
        text = secrets_of_home(self.home).clean(text)
        self.chat.add(ChatMessage(id=self.id, at=clock(), origin=self.origin, text=text))

    def stall(self) -> str | None:
        """Why no answer can come, where the watcher is in no state to say so itself."""
        with self.reading() as state:
            stalls = [each for each in Overview(state).stalls if each.code != "no_watcher"]
        return must_wait(stalls[0]) if stalls else None

    def close_conversation(self) -> None:
        self.chat.add(ChatMessage(id=self.id, at=clock(), origin=self.origin))
