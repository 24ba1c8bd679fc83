"""The interface that each chat service implements, with its message and error types.

A transport only carries messages, and decides nothing.
"""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import NamedTuple, Protocol

from hermit.model.fields.field_types import Integer, Text, key
from hermit.model.fields.records import record


class Button(NamedTuple):
    """A button under a chat message."""

    label: str
    data: str  # comes back when it is pressed; ASCII, at most 64 characters


class ChatFile(NamedTuple):
    """A file that is attached to an outgoing message."""

    name: str
    data: bytes  # at most 8 MB


class ChatAddress(NamedTuple):
    """The id of a chat on a service, or of a user whose private chat is meant."""

    id: str
    is_user: bool = False  # the private chat with that user, and not a chat of that id
    topic: int | None = None  # one of the topics into which Telegram can divide a chat


@record
class OutgoingMessage:
    """A message to send. It is plain text, and must not become markup, a mention or a preview."""

    text: str
    buttons: tuple[Button, ...] = ()  # at most 10
    attachment: ChatFile | None = None

    def without_attachment(self) -> "OutgoingMessage":
        """Return the message for a service that cannot carry its file, with a line that says so."""
        if self.attachment is None:
            return self
        text = f"{self.text}\n\n({self.attachment.name[:40]} could not be attached.)"
        return OutgoingMessage(text=text, buttons=self.buttons)


@record
class IncomingFile:
    """A picture or a file that came with a message, and is not downloaded yet."""

    name: str = key(Text(), "Its name.")
    size: int = key(Integer(), "In bytes, or 0 if the service does not say.", 0)
    source: str = key(Text(), "What the transport needs to download it.")


@record
class IncomingMessage:
    """A person's message to the bot, or a press of one of its buttons."""

    id: str  # the same if the service delivers it again, and never else
    user: str  # as `allowed_users` has it
    chat: ChatAddress  # in a private chat, the user's own
    text: str = ""  # without the mention that addressed it; the caption, if there are files
    files: tuple[IncomingFile, ...] = ()
    replies_to: str | None = None  # an id that `send` gave
    button: str | None = None  # the `data` of the button that was pressed
    edits: str | None = None  # the id of the earlier message that now has this text
    problem: str | None = None  # what to answer instead of acting, such as why it is unreadable
    sent_at: datetime | None = None  # by the service's clock


MessageHandler = Callable[[IncomingMessage], Awaitable[None]]


class TransportError(Exception):
    """A channel's failure. The message is one line, with the cause and the fix, but no token."""


class Unavailable(TransportError):
    """A temporary failure. `retry_after` is the wait in seconds that the service asked for."""

    def __init__(self, text: str, retry_after: float | None = None) -> None:
        super().__init__(text)
        self.retry_after = retry_after


class MessagesDiverted(Unavailable):
    """Something else takes the bot's messages, though the bot can still send."""


class BadToken(TransportError):
    """A failure that lasts until the operator fixes the token, the address or the installation."""


class Undeliverable(TransportError):
    """The service refuses this message for this address, though it may take others."""


class ChatTransport(Protocol):
    """A bot's connection to a chat service. Its methods raise only `TransportError`."""

    async def open(self) -> str:
        """Log in, and return the bot's name. It is called again after a failure."""

    async def listen(self, on_message: MessageHandler) -> None:
        """Call `on_message` with each message that arrives, in order, until cancelled or failing.

        After a failure this is called again, and then passes on what it has missed. A message
        counts as received only once `on_message` has returned. So it may be passed on twice, but is
        never lost.
        """

    def split(self, text: str) -> list[str]:
        """Split a text into pieces that are short enough for `send`."""

    async def send(self, to: ChatAddress, message: OutgoingMessage) -> str:
        """Send a message, and return the unique id by which a reply will refer to it.

        This works whether or not `listen` is running.
        """

    async def download(self, file: IncomingFile) -> bytes:
        """Return the content of a file that came with a message, even from before a restart."""

    async def hearing_problem(self, chat: ChatAddress) -> str | None:
        """Return which messages in a chat the service hides from the bot, and the fix, if any."""

    async def typing(self, to: ChatAddress) -> None:
        """Show for some seconds that an answer is being written."""

    async def close(self) -> None:
        """Close the connection to the service."""
