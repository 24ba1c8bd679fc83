"""The state of the operator's conversation with an agent. None of its text is ever in git."""

from dataclasses import replace
from datetime import datetime, timedelta, tzinfo

from hermit.model.fields.field_types import (
    Duration,
    Flag,
    Integer,
    ListOf,
    Name,
    Nested,
    Text,
    Time,
    Word,
    key,
)
from hermit.model.fields.records import record
from hermit.model.fields.time_format import HOUR
from hermit.model.text import head

TERMINAL, DASHBOARD = "terminal", "dashboard"
BEHIND = "behind"  # the reason for waiting of a message that is queued behind an earlier one
_AWAY = timedelta(hours=1)
_EXCHANGES_KEPT, _EXCHANGE_LENGTH = 6, 1500
LONGEST_HANDOFF = 4000


@record
class ChatSettings:
    """The settings of the conversation in a chat."""

    profile: str | None = key(Name(), "Who answers. Default: `default_profile`.", None)
    model: str | None = key(Word(), "The model, instead of that profile's.", None)
    close_after: float = key(
        Duration(),
        "The conversation closes after this long without a message.",
        12 * HOUR,
        minimum=60,
    )
    max_context: int = key(
        Integer(), "The conversation closes once it has this many tokens.", 100_000, minimum=1
    )


@record
class ChatMessage:
    """A message that waits for its answer. Its id is also that of its card."""

    id: str = key(Word(), "The same if the message comes again.")
    at: datetime = key(Time(), "When it was sent.")
    origin: str = key(Word(), "The chat that gets the answer, `terminal` or `dashboard`.")
    text: str | None = key(Text(), "Without one, it asks for the handoff.", None)
    files: tuple[str, ...] = key(ListOf(Text()), "The names of the files that came with it.", ())
    has_card: bool = key(Flag(), "Its card has been made.", False)
    told_why: str | None = key(Word(), "The reason for which it was last said to wait.", None)

    @property
    def is_held(self) -> bool:
        """Return whether the message waits for something other than an earlier message's answer."""
        return self.told_why not in (None, BEHIND)

    @property
    def is_from_terminal(self) -> bool:
        return self.origin == TERMINAL

    @property
    def is_local(self) -> bool:
        """Return whether the answer is left in a file on this machine, and not sent to a chat."""
        return self.origin in (TERMINAL, DASHBOARD)

    @property
    def source(self) -> str:
        """Return the source of the message's card, such as `channel:telegram`."""
        return f"channel:{self.origin.partition('-')[0]}"


@record
class ChatTurn:
    """A message and its answer."""

    at: datetime = key(Time(), "When it was answered.")
    card: str = key(Word(), "Its turn.")
    said_at: datetime | None = key(Time(), "When the operator wrote.", None)
    said: str = key(Text(), "By the operator.")
    answer: str = key(Text(), "By the agent.")


@record
class Conversation:
    """The state of the conversation: its latest session and turns, and the last handoff.

    A handoff is the summary that an agent writes for the next conversation when one closes.
    """

    session: str | None = key(Word(), "Its latest session, while it is open.", None)
    origin: str | None = key(Word(), "Where its latest message came from.", None)
    context: int = key(Integer(), "Its size in tokens.", 0)
    recent: tuple[ChatTurn, ...] = key(ListOf(Nested(ChatTurn)), "For a fresh start.", ())
    handoff: str | None = key(Text(), "From the conversation before it.", None)
    last_turn: str | None = key(Word(), "The latest that is taken into account here.", None)

    def after(
        self, said: ChatMessage, exchange: ChatTurn, session: str, context: int
    ) -> "Conversation":
        """Return the conversation with one more answered turn."""
        short = replace(
            exchange,
            said=head(exchange.said, _EXCHANGE_LENGTH),
            answer=head(exchange.answer, _EXCHANGE_LENGTH),
        )
        return replace(
            self,
            session=session,
            origin=said.origin,
            context=context,
            recent=(*self.recent, short)[-_EXCHANGES_KEPT:],
            last_turn=said.id,
        )

    def closed(self, turn: str, handoff: str | None) -> "Conversation":
        """Return the state from which the next conversation starts.

        Without a new handoff, it keeps the previous handoff and the latest turns.
        """
        if handoff is None:
            return Conversation(recent=self.recent, handoff=self.handoff, last_turn=turn)
        return Conversation(handoff=head(handoff, LONGEST_HANDOFF), last_turn=turn)

    def closes_at(self, settings: ChatSettings, zone: tzinfo | None) -> datetime | None:
        """Return when the conversation is due to close, or None if it is not open.

        It closes at once if it has reached `max_context`, and otherwise after `close_after` of
        silence. From midnight on, an hour of silence is enough.
        """
        if self.session is None or not self.recent:
            return None
        last = self.recent[-1].at
        if self.context >= settings.max_context:
            return last
        tomorrow = last.astimezone(zone).date() + timedelta(days=1)
        midnight = datetime.combine(tomorrow, datetime.min.time(), zone).astimezone(last.tzinfo)
        return min(last + timedelta(seconds=settings.close_after), max(midnight, last + _AWAY))
