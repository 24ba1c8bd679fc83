"""Which channels a home has, with their secrets filled in."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from hermit.channels import push
from hermit.channels.line import Address, BadToken, Line
from hermit.model.channels import Bot, Channels, Service
from hermit.model.config import Config
from hermit.model.redaction import Redactor
from hermit.model.secret_values import named_secrets
from hermit.store import extras
from hermit.store.home import Home
from hermit.store.known_secrets import environment_variables
from hermit.store.layout import SECRETS
from hermit.workers.environment import read_secrets

_DESKTOP = "desktop"
_OFF = ("off", "none", "false", "no")


class Place(NamedTuple):
    """A chat on a service."""

    service: Service
    address: Address

    def __str__(self) -> str:
        return f"{self.service}-{'user' if self.address.is_user else 'chat'}-{self.address.id}"

    @classmethod
    def named(cls, name: str) -> "Place":
        service, kind, id = name.split("-", 2)
        return cls(Service(service), Address(id, is_user=kind == "user"))


@dataclass(frozen=True)
class Settings:
    config: Config
    secrets: Mapping[str, str]

    @classmethod
    def of(cls, home: Home, config: Config) -> "Settings":
        return cls(config, read_secrets(home)[0])

    @property
    def channels(self) -> Channels:
        return self.config.channels or Channels()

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

    def with_bot(self, service: Service, api_url: str | None) -> "Settings":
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

    def home_chat(self, service: Service) -> Place | None:
        """Where its notices go."""
        bot = self.channels.bots[service]
        if bot.chat:
            return Place(service, Address(bot.chat))
        first = bot.allowed_users[:1]
        return Place(service, Address(first[0], is_user=True)) if first else None

    def line(self, home: Home, service: Service) -> Line:
        require_extra(service)
        bot = self.channels.bots.get(service) or Bot()
        token, url = self.secret(service.token_name), bot.api_url and self.filled(bot.api_url)
        memory = home.private / "channels" / f"{service}.json"
        memory.parent.mkdir(exist_ok=True)
        if service is Service.TELEGRAM:
            from hermit.channels.telegram import TelegramLine

            return TelegramLine(token, url, memory)
        from hermit.channels.discord import DiscordLine

        return DiscordLine(token, url, memory, bot.allowed_users)


def require_extra(extra: str) -> None:
    extras.require_extra(extra, BadToken)
