"""Makes requests to Discord's REST API through discord.py, and translates its errors."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import discord
from discord.http import Route

from hermit.channels.discord.proxies import ProxyChoosingConnector
from hermit.channels.transport import (
    BadToken,
    ChatAddress,
    TransportError,
    Unavailable,
    Undeliverable,
)
from hermit.model.rules.proxies import BadProxy

Payload = dict[str, Any]

REFUSED_TOKEN = (
    "Discord refuses the token; reset it on the Bot page of Discord's developer portal, "
    "and put it in state/secrets.env as DISCORD_BOT_TOKEN"
)
_NOT_DISCORD = "the server does not answer as Discord does; check channels.discord.api_url"
_CLOSED_TO_PRIVATE_MESSAGES = (50007, 50278)
_MAY_READ_CONTENT = 1 << 18 | 1 << 19  # an application's flags, if it is verified and if not
_PATIENCE = 60  # seconds, for the largest attachment on a slow link


class DiscordRest:
    """A client for Discord's REST API, which logs in on first use and raises `TransportError`."""

    def __init__(self, token: str, api_url: str | None) -> None:
        self._token = token.strip()
        self._root = (api_url or "https://discord.com").rstrip("/")
        self._client: discord.Client | None = None
        self._logging_in = asyncio.Lock()
        self._private_channels: dict[str, str] = {}  # by user
        self._intents = discord.Intents(dm_messages=True, guild_messages=True)
        self.bot: Payload = {}

    async def log_in(self) -> None:
        """Log in or, if a client is logged in already, only check that its token still works."""
        if self._client:
            await self.request(self.route("GET", "/users/@me"))
        await self.client()

    async def client(self) -> discord.Client:
        async with self._logging_in:
            self._client = self._client or await self._logged_in_client()
            return self._client

    async def request(self, route: Route, **options: Any) -> Any:
        client = await self.client()
        async with self.translating_errors():
            return await client.http.request(route, **options)

    async def update_intents(self) -> None:
        """Have the next gateway session ask for the text of all messages, if the bot may.

        Without that, a reply in a server has no text unless it pings the bot. But Discord refuses
        a session that asks for it before the bot's owner has switched it on.
        """
        application = await self.request(self.route("GET", "/oauth2/applications/@me"))
        self._intents.message_content = bool(application.get("flags", 0) & _MAY_READ_CONTENT)

    async def channel_of(self, chat: ChatAddress) -> str:
        """Return the id of a chat's channel, opening a private channel with a user if necessary."""
        if not chat.is_user:
            return chat.id
        if chat.id not in self._private_channels:
            route = self.route("POST", "/users/@me/channels")
            channel = await self.request(route, json={"recipient_id": chat.id})
            self._private_channels[chat.id] = channel["id"]
        return self._private_channels[chat.id]

    def route(self, method: str, path: str, **parameters: str) -> Route:
        Route.BASE = f"{self._root}/api/v10"  # the library has no setting for it
        return Route(method, path, **parameters)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    @asynccontextmanager
    async def translating_errors(self, patience: float | None = _PATIENCE) -> AsyncIterator[None]:
        """Limit a block to `patience` seconds, and turn library errors into `TransportError`.

        The library's errors are not chained, since some hold the request's headers.
        """
        try:
            async with asyncio.timeout(patience):
                yield
        except discord.LoginFailure:
            raise BadToken(REFUSED_TOKEN) from None
        except discord.RateLimited as error:
            raise _rate_limited(error.retry_after) from None
        except discord.HTTPException as error:
            raise _refusal(error.status, error.code, self._quotable(error.text)) from None
        except BadProxy as error:
            raise BadToken(str(error)) from None
        except aiohttp.InvalidURL:
            raise BadToken("channels.discord.api_url is not an address; correct it") from None
        except (aiohttp.ClientError, OSError) as error:
            cause = self._quotable(str(error)) or "no answer in time"
            raise Unavailable(f"Discord cannot be reached ({cause}); check the network") from None

    def _quotable(self, text: str) -> str:
        return " ".join(text.replace(self._token, "[token]").split())[:200]

    async def _logged_in_client(self) -> discord.Client:
        if not re.fullmatch(r"[!-~]+", self._token):
            raise BadToken(REFUSED_TOKEN)
        client = await _new_client(self._intents)
        try:
            self.route("GET", "/users/@me")  # which the library then asks of the same server
            async with self.translating_errors():
                self.bot = dict(await client.http.static_login(self._token))
        except BaseException as error:
            await client.close()
            if isinstance(error, Undeliverable | ValueError | TypeError):
                raise BadToken(_NOT_DISCORD) from None
            raise
        return client


async def _new_client(intents: discord.Intents) -> discord.Client:
    for warning in ("warn_nacl", "warn_dave"):  # that it cannot join voice calls
        setattr(discord.VoiceClient, warning, False)
    trace = aiohttp.TraceConfig()
    trace.on_request_end.append(_raise_if_unavailable)
    client = discord.Client(
        intents=intents,
        connector=ProxyChoosingConnector(),
        http_trace=trace,
        max_ratelimit_timeout=30,
    )
    return await client.__aenter__()


async def _raise_if_unavailable(
    session: object, context: object, ended: aiohttp.TraceRequestEndParams
) -> None:
    """Raise at once for a rate limit, a server error, or an answer that is not Discord's.

    The library would sleep and try five times, but when to retry is the caller's choice.
    """
    response = ended.response
    if response.status == 429:
        async with response:
            raise _rate_limited(await _retry_after(response))
    if response.status >= 500:
        response.close()
        raise Unavailable(f"Discord has trouble of its own (HTTP {response.status}); wait for it")
    if response.status == 200 and response.content_type != "application/json":
        response.close()
        raise BadToken(_NOT_DISCORD)


async def _retry_after(response: aiohttp.ClientResponse) -> float | None:
    with suppress(aiohttp.ContentTypeError, ValueError, KeyError, TypeError):
        return float((await response.json())["retry_after"])
    with suppress(ValueError, KeyError):  # the proxy in front of Discord gives only the header
        return float(response.headers["Retry-After"])
    return None


def _rate_limited(retry_after: float | None) -> Unavailable:
    return Unavailable("Discord asks for fewer requests; wait for it", retry_after)


def _refusal(status: int, code: int, text: str) -> TransportError:
    if status == 401:
        return BadToken(REFUSED_TOKEN)
    if code in _CLOSED_TO_PRIVATE_MESSAGES:
        return Undeliverable(
            "Discord lets the bot send this user no private message; "
            "share a server with the bot, and allow direct messages from that server"
        )
    if status == 403 and not code:
        return Unavailable("something on the way to Discord refuses (HTTP 403); check the network")
    if status == 403:
        fix = "add the bot to the server, and let it view, send, attach and read history there"
    else:
        fix = "check the ids in channels.discord, and the message's size"
    return Undeliverable(f"Discord refuses with HTTP {status} ({text}); {fix}")
