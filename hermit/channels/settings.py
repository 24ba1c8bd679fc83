"""Which channels a home has, with their secrets filled in."""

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
    """A chat on a service."""

    service: ChatService
    address: ChatAddress

    def __str__(self) -> str:
        return f"{self.service}-{'user' if self.address.is_user else 'chat'}-{self.address.id}"

    @classmethod
    def named(cls, name: str) -> "ChatDestination":
        service, kind, id = name.split("-", 2)
        return cls(ChatService(service), ChatAddress(id, is_user=kind == "user"))


@record
class ResolvedChannels:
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
        """As typed, so with no secret filled in."""
        return [each for each in self.channels.push or () if each.lower() not in (_DESKTOP, *_OFF)]

    @property
    def uses_desktop(self) -> bool:
        typed = self.channels.push
        return (typed is None or _DESKTOP in map(str.lower, typed)) and push.desktop()

    @property
    def reaches_anyone(self) -> bool:
        return bool(self.channels.bots or self.push_urls or self.uses_desktop)

    @property
    def redactor(self) -> Redactor:
        named = named_secrets([*self.secrets.items(), *environment_variables()])
        return Redactor([*self.secrets.values(), *named])

    def with_bot(self, service: ChatService, api_url: str | None) -> "ResolvedChannels":
        bot = self.channels.bots.get(service) or Bot()
        bots: dict[str, Any] = {service: replace(bot, api_url=api_url or bot.api_url)}
        return replace(self, config=replace(self.config, channels=replace(self.channels, **bots)))

    def secret(self, name: str) -> str:
        value = (self.secrets.get(name) or os.environ.get(name, "")).strip()
        if not value:
            raise BadToken(f"{name} is not set; add it to {SECRETS}")
        return value

    def filled(self, text: str) -> str:
        return re.sub(r"\$\{(\w+)\}", lambda found: self.secret(found[1]), text)

    def home_chat(self, service: ChatService) -> ChatDestination | None:
        """Where its notices go."""
        bot = self.channels.bots[service]
        if bot.chat:
            return ChatDestination(service, ChatAddress(bot.chat))
        first = bot.allowed_users[:1]
        return ChatDestination(service, ChatAddress(first[0], is_user=True)) if first else None

    def line(self, home: Home, service: ChatService) -> ChatTransport:
        require_extra(service)
        bot = self.channels.bots.get(service) or Bot()
        token, url = self.secret(service.token_name), bot.api_url and self.filled(bot.api_url)
        memory = home.private / "channels" / f"{service}.json"
        memory.parent.mkdir(exist_ok=True)
        if service is ChatService.TELEGRAM:
            from hermit.channels.telegram.transport import TelegramTransport

            return TelegramTransport(token, url, memory)
        from hermit.channels.discord.transport import DiscordTransport

        return DiscordTransport(token, url, memory, bot.allowed_users)


def require_extra(extra: str) -> None:
    extras.require_extra(extra, BadToken)
