"""Connects to Telegram's Bot API, and translates its failures into transport errors."""

import asyncio
import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from telegram import Bot
from telegram.error import NetworkError, TelegramError, TimedOut
from telegram.request import HTTPXRequest

from hermit.channels.incoming_files import TOO_LARGE
from hermit.channels.transport import (
    BadToken,
    MessagesDiverted,
    TransportError,
    Unavailable,
    Undeliverable,
)
from hermit.model.rules.proxies import BadProxy
from hermit.system.network import users_proxy

PATIENCE = 20.0  # seconds for each step of a request, on top of a long poll's own wait

_TOKEN = re.compile(r"\d+:[\w-]+", re.ASCII)
_FIX_TOKEN = "put the token from @BotFather in state/secrets.env as TELEGRAM_BOT_TOKEN"
_CHECK_URL = "check channels.telegram.api_url, which is the server's root"
_CHECK_NETWORK = "check the network and any proxy, and channels.telegram.api_url if it is set"


class _ApiError(TelegramError):
    def __init__(self, status: int, answer: dict[str, Any] | None) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status
        self.answer = answer  # None if the response is not from the Bot API


async def _close_failed_tunnel(request: httpx.Request) -> None:
    """Have a request close its socket if its SOCKS handshake fails, which httpx does not."""
    streams = []

    async def trace(step: str, details: dict[str, Any]) -> None:
        if step == "socks.connect_tcp.complete":
            streams.append(details["return_value"])
        elif step == "socks.setup_socks5_connection.failed":
            await streams.pop().aclose()

    request.extensions = {**request.extensions, "trace": trace}


class _Request(HTTPXRequest):
    """An HTTP backend that raises `_ApiError` with the real status of a failed request.

    The library's own would take a proxy's 403 for a user who has blocked the bot.
    """

    async def do_request(self, *arguments: Any, **options: Any) -> tuple[int, bytes]:
        # httpx does not time a SOCKS handshake, and would wait for ever for a dead tunnel.
        waits = [options.get(name) for name in ("read_timeout", "write_timeout")]
        seconds = 3 * PATIENCE + sum(each for each in waits if isinstance(each, int | float))
        try:
            async with asyncio.timeout(seconds):
                status, body = await super().do_request(*arguments, **options)
        except TimeoutError:
            raise TimedOut from None
        try:
            answer = json.loads(body)
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or "ok" not in answer:
            raise _ApiError(status, None)
        if not answer["ok"]:
            raise _ApiError(answer.get("error_code", status), answer)
        return status, body


def connect(token: str, api_url: str | None) -> Bot:
    """Create the library's client for a bot, without sending anything yet.

    Shutting down the client's `request` closes every connection.
    """
    if not _TOKEN.fullmatch(token):
        raise BadToken(f"Telegram's token is not digits, a colon and letters: {_FIX_TOKEN}")
    root = (api_url or "https://api.telegram.org").rstrip("/")
    if not _is_web_address(root):
        raise BadToken(f"Telegram's server has no valid http or https address: {_CHECK_URL}")
    # The token is part of every URL, and each of these logs URLs.
    for name in ("telegram", "httpx", "httpcore"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    request = _Request(
        connection_pool_size=32,  # a long poll holds one, and no send may wait for it
        connect_timeout=PATIENCE,
        read_timeout=PATIENCE,
        write_timeout=PATIENCE,
        pool_timeout=PATIENCE,
        proxy=users_proxy(root),
        # So that httpx reads the variables for certificates, but not those for proxies.
        httpx_kwargs={
            "trust_env": False,
            "verify": httpx.create_ssl_context(),
            "event_hooks": {"request": [_close_failed_tunnel]},
        },
    )
    return Bot(
        token,
        base_url=f"{root}/bot",
        base_file_url=f"{root}/file/bot",
        request=request,
        get_updates_request=request,
    )


def _is_web_address(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        return False
    return url.scheme in ("http", "https") and bool(url.host)


@contextmanager
def translating_errors(token: str, chat: str | None = None) -> Iterator[None]:
    """Turn the library's errors into `TransportError`. `chat` is the recipient, if there is one."""
    try:
        yield
    except TransportError:
        raise
    except BadProxy as error:
        raise BadToken(str(error)) from None
    except _ApiError as refusal:
        raise _transport_error(refusal, token, chat) from None
    except TimedOut:
        raise Unavailable(f"Telegram did not answer in time: {_CHECK_NETWORK}") from None
    except NetworkError as error:
        cause = _quotable(str(error), token)
        raise Unavailable(f"Telegram cannot be reached ({cause}): {_CHECK_NETWORK}") from None
    except Exception as error:  # its parsers raise whatever an unexpected shape leads to
        cause = _quotable(f"{type(error).__name__}: {error}", token)
        fix = "if it lasts, upgrade python-telegram-bot"
        raise Unavailable(f"Telegram's client library failed ({cause}): {fix}") from None


def _transport_error(refusal: _ApiError, token: str, chat: str | None) -> TransportError:
    status, answer = refusal.status, refusal.answer or {}
    details = answer.get("parameters") or {}
    description = _quotable(str(answer.get("description", refusal)), token)
    if status == 429:
        text = "Telegram is asked too often: it takes requests again after a wait"
        return Unavailable(text, details.get("retry_after"))
    if status >= 500:
        return Unavailable(f"Telegram's server is failing ({description}): wait until it is back")
    if status == 413:
        return Undeliverable("Telegram's server takes no file of this size: raise its limit")
    if refusal.answer is None:
        kind = BadToken if status in (401, 404) else Unavailable
        return kind(f"What answers is not Telegram's Bot API ({description}): {_CHECK_NETWORK}")
    if status == 401:
        return BadToken(f"Telegram rejects the token: {_FIX_TOKEN}")
    if status == 404:
        return BadToken(f"Telegram knows no such bot: {_FIX_TOKEN}, and {_CHECK_URL}")
    if status == 409 and "webhook" in description.lower():
        fix = "remove it with the Bot API's deleteWebhook, or give this home a bot of its own"
        return MessagesDiverted(f"Telegram hands this bot's messages to a webhook: {fix}")
    if status == 409:
        fix = "stop it, or give this home a bot of its own"
        return MessagesDiverted(f"Another program reads this Telegram bot's messages: {fix}")
    if "file is too big" in description:
        return Undeliverable(TOO_LARGE)
    if "file_id" in description:
        return Unavailable("Telegram does not hand it over")
    if chat is None:
        return Unavailable(f"Telegram refuses the bot ({description}): {_CHECK_URL}")
    if moved_to := details.get("migrate_to_chat_id"):
        return Undeliverable(f"Telegram has given the group {chat} a new id: use {moved_to}")
    if status == 403 or "chat not found" in description:
        fix = "open the bot's chat and press Start or Unblock, or add the bot to the group"
        return Undeliverable(f"Telegram lets the bot send nothing to {chat} ({description}): {fix}")
    return Undeliverable(
        f"Telegram refuses a message to {chat} ({description}): change the message"
    )


def _quotable(text: str, token: str) -> str:
    """Shorten a server's text for an error message, and remove the token from it.

    A server may repeat the URL, with the token's colon encoded or not.
    """
    secret = token.partition(":")[2]
    return " ".join(text.replace(secret, "***").split())[:200].rstrip(":")
