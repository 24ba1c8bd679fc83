"""Combines the config's channel settings with the secrets that they need."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from hermit.channels.notices import push
from hermit.channels.transport import BadToken, ChatAddress, ChatTransport
from hermit.model.fields.records import record
from hermit.model.secrets.redaction import Redactor
from hermit.model.secrets.secret_values import named_secrets
from hermit.model.sessions.chat import TERMINAL
from hermit.model.settings.channels import Bot, ChannelSettings, ChatService
from hermit.model.settings.config import Config
from hermit.store import extras
from hermit.store.home import Home
from hermit.store.layout import SECRETS
from hermit.store.secrets.known_secrets import environment_variables
from hermit.workers.environment import read_secrets

_DESKTOP = "desktop"
_OFF = ("off", "none", "false", "no")


class ChatDestination(NamedTuple):
    """One chat on one service, which is written as a name such as `telegram-user-42`.

    A topic counts as a chat of its own, such as `telegram-topic7-chat--1001234`.
    """

    service: ChatService
    address: ChatAddress

    def __str__(self) -> str:
        id, is_user, topic = self.address
        within = f"topic{topic}-" if topic else ""
        return f"{self.service}-{within}{'user' if is_user else 'chat'}-{id}"

    @classmethod
    def named(cls, name: str) -> "ChatDestination":
        """Parse a name such as `telegram-user-42`."""
        service, kind, id = name.split("-", 2)
        topic = None
        if kind.startswith("topic"):
            topic = int(kind.removeprefix("topic"))
            kind, id = id.split("-", 1)
        return cls(ChatService(service), ChatAddress(id, kind == "user", topic))


@record
class ResolvedChannels:
    """A home's config together with its secrets, from which its channels are opened."""

    config: Config
    secrets: Mapping[str, str]

    @classmethod
    def of(cls, home: Home, config: Config) -> "ResolvedChannels":
        return cls(config=config, secrets=read_secrets(home)[0])

    @property
    def channels(self) -> ChannelSettings:
        return self.config.channels or ChannelSettings()

    @property
    def push_urls(self) -> list[str]:
        """Return the push addresses as the config has them, with no secret filled in."""
        return [each for each in self.channels.push or () if each.lower() not in (_DESKTOP, *_OFF)]

    @property
    def uses_desktop(self) -> bool:
        """Return whether there is a desktop, and `channels.push` is unset or names `desktop`."""
        typed = self.channels.push
        return (typed is None or _DESKTOP in map(str.lower, typed)) and push.has_desktop()

    @property
    def reaches_anyone(self) -> bool:
        """Return whether there is any channel by which a notice can be delivered."""
        return bool(self.channels.bots or self.push_urls or self.uses_desktop)

    @property
    def redactor(self) -> Redactor:
        named = named_secrets([*self.secrets.items(), *environment_variables()])
        return Redactor([*self.secrets.values(), *named])

    def with_bot(self, service: ChatService, api_url: str | None) -> "ResolvedChannels":
        """Return these settings with a bot on Telegram or Discord, which may be a new one."""
        bot = self.channels.bots.get(service) or Bot()
        bots: dict[str, Any] = {service: replace(bot, api_url=api_url or bot.api_url)}
        return replace(self, config=replace(self.config, channels=replace(self.channels, **bots)))

    def secret(self, name: str) -> str:
        """Return a secret from the secrets file or the environment, or raise `BadToken`."""
        value = (self.secrets.get(name) or os.environ.get(name, "")).strip()
        if not value:
            raise BadToken(f"{name} is not set; add it to {SECRETS}")
        return value

    def expand_secrets(self, text: str) -> str:
        """Replace each `${NAME}` in a text by that secret."""
        return re.sub(r"\$\{(\w+)\}", lambda found: self.secret(found[1]), text)

    def notice_chat(self, service: ChatService) -> ChatDestination | None:
        """Return where a bot sends notices: its `chat`, or else to its first allowed user."""
        bot = self.channels.bots[service]
        if bot.chat:
            return ChatDestination(service, ChatAddress(bot.chat))
        first = bot.allowed_users[:1]
        return ChatDestination(service, ChatAddress(first[0], is_user=True)) if first else None

    @property
    def main_chat(self) -> str:
        """Return the name of the chat that gets the notices, which the terminal joins."""
        return str(next(filter(None, map(self.notice_chat, self.channels.bots)), TERMINAL))

    def make_transport(self, home: Home, service: ChatService) -> ChatTransport:
        """Create the transport for a chat service, without logging in."""
        bot = self.channels.bots.get(service) or Bot()
        state_file = home.private / "channels" / f"{service}.json"
        state_file.parent.mkdir(exist_ok=True)
        if service is ChatService.IMESSAGE:
            from hermit.channels.imessage.transport import IMessageTransport

            return IMessageTransport(state_file, bot.allowed_users)
        require_extra(service)
        token, url = (
            self.secret(service.token_name),
            bot.api_url and self.expand_secrets(bot.api_url),
        )
        if service is ChatService.TELEGRAM:
            from hermit.channels.telegram.transport import TelegramTransport

            return TelegramTransport(token, url, state_file)
        from hermit.channels.discord.transport import DiscordTransport

        return DiscordTransport(token, url, state_file, bot.allowed_users)


def require_extra(extra: str) -> None:
    """Raise `BadToken` unless the optional libraries for a channel are installed."""
    extras.require_extra(extra, BadToken)
