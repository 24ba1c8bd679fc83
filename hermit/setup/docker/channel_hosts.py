"""Finds the hosts that a container must reach for the home's channels to work."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from hermit.model.settings.channels import ChannelSettings, ChatService
from hermit.model.settings.config import Config

_OF_A_BOT = {
    ChatService.TELEGRAM: ("api.telegram.org",),
    # Its API, its gateways, of which a resumed connection has a regional one, and its files.
    ChatService.DISCORD: ("discord.com", ".discord.gg", "cdn.discordapp.com"),
}
# By the scheme of an Apprise address: the services with one fixed host, and those whose address
# names their host. In any other address, what stands in the place of a host may be a secret.
_FIXED_HOSTS = {
    "pover": "api.pushover.net",
    "pbul": "api.pushbullet.com",
    "tgram": "api.telegram.org",
    "discord": "discord.com",
}
_NAMES_ITS_HOST = ("https", "ntfys", "gotifys", "jsons", "xmls", "forms")
_DOMAIN = re.compile(r"([a-z\d-]+\.)+[a-z][a-z\d-]+")


class ChannelHosts(NamedTuple):
    """The hosts of a home's channels, and the settings whose host cannot be listed."""

    hosts: list[str]
    unknown: list[str]


def channel_hosts(config: Config, secrets: Mapping[str, str]) -> ChannelHosts:
    """Return the hosts that the chat bots, the push addresses and `ping_url` reach by HTTPS."""
    found = ChannelHosts([], [])
    for service, bot in (config.channels or ChannelSettings()).bots.items():
        found.hosts.extend(() if bot.api_url else _OF_A_BOT.get(service, ()))
    for setting, typed in _addresses(config):
        address = re.sub(r"\$\{(\w+)\}", lambda name: secrets.get(name[1], ""), typed)
        if host := _host_of(address):
            found.hosts.append(host)
        else:
            found.unknown.append(setting)
    return found


def _addresses(config: Config) -> Iterator[tuple[str, str]]:
    """Yield each address in the settings of the channels, after words that say which it is."""
    channels = config.channels or ChannelSettings()
    for service, bot in channels.bots.items():
        if bot.api_url:
            yield f"channels.{service}.api_url", bot.api_url
    addresses = (each for each in channels.push or () if ":" in each or "$" in each)
    yield from ((f"push address {n}", each) for n, each in enumerate(addresses, 1))
    if config.ping_url:
        yield "ping_url", config.ping_url


def _host_of(address: str) -> str | None:
    """Return the domain that an address reaches on port 443, or None if that is not known."""
    scheme = address.strip().partition("://")[0].lower()
    if scheme in _FIXED_HOSTS:
        return _FIXED_HOSTS[scheme]
    try:
        parts = urlsplit(address.strip())
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    if scheme in ("ntfy", "ntfys") and "." not in host and not parts.path.strip("/"):
        return "ntfy.sh"  # the address names only a topic
    is_https = scheme in _NAMES_ITS_HOST and port in (None, 443)
    return host if is_https and _DOMAIN.fullmatch(host) else None
