"""The settings of the channels."""

import re
from datetime import tzinfo
from enum import StrEnum, auto
from typing import Any

from hermit.model.fields.field_types import Choice, FieldType, ListOf, Nested, Text, Word, key
from hermit.model.fields.records import record


class ChatService(StrEnum):
    TELEGRAM = auto()
    DISCORD = auto()

    @property
    def token_name(self) -> str:
        return f"{self.upper()}_BOT_TOKEN"


class Primary(StrEnum):
    TELEGRAM = auto()
    DISCORD = auto()
    PUSH = auto()


class NumericId(Word):
    """Held as text, since Discord's are too long for a JSON number."""

    expects = "a numeric id, since anyone can take a name; `hermit channel.setup` finds it"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        if re.fullmatch(r"-?[0-9]{1,20}", typed.strip()):
            return str(int(typed))
        return FieldType.parse(self, typed, zone)


class Url(FieldType):
    expects = "an address that starts with https:// or http://, or ${NAME} for a secret one"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        if re.fullmatch(r"(?i)(https?://[^\s/]|\$\{\w+\})\S*", typed.strip()):
            return typed.strip()
        return super().parse(typed, zone)


@record
class Bot:
    """A bot of yours on a chat service. Its token is in state/secrets.env."""

    allowed_users: tuple[str, ...] = key(ListOf(NumericId()), "Nobody else is heard.", ())
    chat: str | None = key(
        NumericId(), "The group or channel for notices. Default: the first allowed user.", None
    )
    api_url: str | None = key(Url(), "The root of a server that stands for the service's.", None)


@record
class ChannelSettings:
    """How Hermit reaches you."""

    telegram: Bot | None = key(Nested(Bot), "A Telegram bot.", None)
    discord: Bot | None = key(Nested(Bot), "A Discord bot.", None)
    push: tuple[str, ...] | None = key(
        ListOf(Text()),
        "Apprise addresses, `desktop` or `off`. ${NAME} is a secret. Default: the desktop.",
        None,
    )
    primary: Primary | None = key(
        Choice(Primary), "Where notices go first. Default: the first of these.", None
    )

    @property
    def bots(self) -> dict[ChatService, Bot]:
        """The primary comes first."""
        found = {ChatService.TELEGRAM: self.telegram, ChatService.DISCORD: self.discord}
        in_order = sorted(found, key=lambda service: service.value != self.primary)
        return {service: bot for service in in_order if (bot := found[service])}
