"""What Hermit needs of a chat service. A line only carries text, and decides nothing."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from hermit.model.fields.records import record


class Button(NamedTuple):
    label: str
    data: str  # comes back when it is pressed; ASCII, at most 64 characters


class ChatFile(NamedTuple):
    name: str
    data: bytes  # at most 8 MB


class ChatAddress(NamedTuple):
    id: str  # a whole number
    is_user: bool = False  # the private chat with that user, and not a chat of that id


@record
class OutgoingMessage:
    """Plain text: nothing in it may become markup, a mention or a link's preview."""

    text: str
    buttons: tuple[Button, ...] = ()  # at most 10
    attachment: ChatFile | None = None


@record
class IncomingMessage:
    """A person's message to the bot, or a press of one of its buttons."""

    id: str  # the same if the service delivers it again, and never else
    user: int
    chat: ChatAddress  # in a private chat, the user's own
    text: str = ""  # without the mention that addressed it; empty for a picture or a voice note
    replies_to: str | None = None  # an id that `send` gave
    button: str | None = None  # its data


Hear = Callable[[IncomingMessage], Awaitable[None]]


class TransportError(Exception):
    """Its text is one line, with the cause and the fix, and never holds the token."""


class Unavailable(TransportError):
    """It may work later."""

    def __init__(self, text: str, retry_after: float | None = None) -> None:
        super().__init__(text)
        self.retry_after = retry_after


class BadToken(TransportError):
    """Nothing works until the token or the address is mended."""


class Undeliverable(TransportError):
    """The service will not take this message for this address."""


class ChatTransport(Protocol):
    """Each method raises a `TransportError`, and none of its library's own."""

    async def open(self) -> str:
        """Log in, and return the bot's name. It is called again after a failure."""

    async def listen(self, hear: Hear) -> None:
        """Pass on what arrives, in order, until it is cancelled or fails.

        It is called again after a failure, and then passes on what it has missed. An update counts
        as received only once `hear` has returned. It may be passed on twice, and is never lost.
        """

    def split(self, text: str) -> list[str]:
        """Into pieces that `send` takes."""

    async def send(self, to: ChatAddress, message: OutgoingMessage) -> str:
        """Return the id by which a reply names it, unique on this line. It needs no `listen`."""

    async def typing(self, to: ChatAddress) -> None:
        """Show for some seconds that an answer is being written."""

    async def close(self) -> None: ...
