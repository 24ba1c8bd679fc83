"""The settings of the channels."""

import re
import unicodedata
from datetime import tzinfo
from enum import StrEnum, auto
from typing import Any

from hermit.model.fields.field_types import Choice, FieldType, ListOf, Nested, Text, Word, key
from hermit.model.fields.records import record


class ChatService(StrEnum):
    """The chat services that Hermit has a bot for."""

    TELEGRAM = auto()
    DISCORD = auto()
    IMESSAGE = auto()

    @property
    def label(self) -> str:
        """Return the service's name as its maker writes it."""
        return "iMessage" if self is ChatService.IMESSAGE else self.title()

    @property
    def has_buttons(self) -> bool:
        """Return whether a message on this service can have buttons."""
        return self is not ChatService.IMESSAGE

    @property
    def token_name(self) -> str:
        """Return the name of the secret that holds the bot's token. iMessage needs none."""
        return f"{self.upper()}_BOT_TOKEN"


class Primary(StrEnum):
    """The channels that can be chosen to get notices first."""

    TELEGRAM = auto()
    DISCORD = auto()
    IMESSAGE = auto()
    PUSH = auto()


class NumericId(Word):
    """A field type for a user's or a chat's numeric id.

    It is stored as text, since Discord's ids are too long for a JSON number.
    """

    expects = "a numeric id, since anyone can take a name; `hermit channel.setup` finds it"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        if re.fullmatch(r"-?[0-9]{1,20}", typed.strip()):
            return str(int(typed))
        return FieldType.parse(self, typed, zone)


def canonical_handle(typed: str) -> str | None:
    """Return a phone number or an e-mail address as Messages writes it, or None if it is neither.

    A number needs its country code, since the same digits are someone else's in another country.
    """
    # A number that is copied from Contacts is wrapped in invisible marks of direction.
    visible = (each for each in typed if unicodedata.category(each) != "Cf")
    text = unicodedata.normalize("NFKC", "".join(visible)).strip().lower()
    text = text.removeprefix("mailto:").removeprefix("tel:")
    if re.fullmatch(r"[\w.+'-]{1,64}@[\w-]{1,63}(\.[\w-]{1,63}){1,4}", text):
        return text
    number = re.sub(r"\(0\)|[\s()./\u2010-\u2015-]", "", text)
    return number if re.fullmatch(r"\+[1-9][0-9]{6,14}", number) else None


class Handle(Word):
    """A field type for a person's address in iMessage: a phone number or an e-mail address."""

    expects = 'an e-mail address, or a number with its country code, as in ["+1 415 555 0142"]'

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        return canonical_handle(typed) or FieldType.parse(self, typed, zone)


class Url(FieldType):
    """A field type for an HTTP address, or for `${NAME}` where the address is a secret."""

    expects = "an address that starts with https:// or http://, or ${NAME} for a secret one"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        if re.fullmatch(r"(?i)(https?://[^\s/]|\$\{\w+\})\S*", typed.strip()):
            return typed.strip()
        return super().parse(typed, zone)


@record
class Bot:
    """A bot of yours on a chat service. Its token is in state/secrets.env."""

    allowed_users: tuple[str, ...] = key(
        ListOf(NumericId()), "The users whose messages the bot accepts. It ignores all others.", ()
    )
    chat: str | None = key(
        NumericId(), "The group or channel for notices. Default: the first allowed user.", None
    )
    api_url: str | None = key(
        Url(), "The address of a server to use instead of the service's own API.", None
    )


@record
class IMessageSettings:
    """The chat through Messages on this Mac, which needs the program `imsg`."""

    allowed_users: tuple[str, ...] = key(
        ListOf(Handle()),
        "The phone numbers and e-mail addresses whose iMessages count. The first gets notices.",
        (),
    )


@record
class ChannelSettings:
    """How Hermit reaches you."""

    telegram: Bot | None = key(Nested(Bot), "A Telegram bot.", None)
    discord: Bot | None = key(Nested(Bot), "A Discord bot.", None)
    imessage: IMessageSettings | None = key(Nested(IMessageSettings), "iMessage.", None)
    push: tuple[str, ...] | None = key(
        ListOf(Text()),
        "Apprise addresses, `desktop` or `off`. ${NAME} is a secret. Default: the desktop.",
        None,
    )
    primary: Primary | None = key(
        Choice(Primary), "Where notices go first. Default: the first of these that is set up.", None
    )

    @property
    def bots(self) -> dict[ChatService, Bot]:
        """Return the bots that are set up, with the primary one first."""
        imessage = Bot(allowed_users=self.imessage.allowed_users) if self.imessage else None
        found = {
            ChatService.TELEGRAM: self.telegram,
            ChatService.DISCORD: self.discord,
            ChatService.IMESSAGE: imessage,
        }
        in_order = sorted(found, key=lambda service: service.value != self.primary)
        return {service: bot for service in in_order if (bot := found[service])}
