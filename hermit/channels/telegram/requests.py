"""The connection to Telegram's Bot API, and what each of its failures means."""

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

from hermit.channels.transport import BadToken, TransportError, Unavailable, Undeliverable

PATIENCE = 20.0  # seconds for each step of a request, on top of a long poll's own wait

_TOKEN = re.compile(r"\d+:[\w-]+", re.ASCII)
_MEND_TOKEN = "put the token from @BotFather in state/secrets.env as TELEGRAM_BOT_TOKEN"
_CHECK_URL = "check channels.telegram.api_url, which is the server's root"
_CHECK_NETWORK = "check the network, and channels.telegram.api_url if it is set"


class _Refused(TelegramError):
    def __init__(self, status: int, answer: dict[str, Any] | None) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status
        self.answer = answer  # None if it is not the Bot API that speaks


class _Request(HTTPXRequest):
    """Keeps the status. The library takes a proxy's 403 for a user who has blocked the bot."""

    async def do_request(self, *arguments: Any, **options: Any) -> tuple[int, bytes]:
        status, body = await super().do_request(*arguments, **options)
        try:
            answer = json.loads(body)
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or "ok" not in answer:
            raise _Refused(status, None)
        if not answer["ok"]:
            raise _Refused(answer.get("error_code", status), answer)
        return status, body


def connect(token: str, api_url: str | None) -> Bot:
    """Nothing is sent yet. Shutting down the bot's `request` ends every connection."""
    if not _TOKEN.fullmatch(token):
        raise BadToken(f"Telegram's token is not digits, a colon and letters: {_MEND_TOKEN}")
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
    )
    return Bot(token, base_url=f"{root}/bot", request=request, get_updates_request=request)


def _is_web_address(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        return False
    return url.scheme in ("http", "https") and bool(url.host)


@contextmanager
def line_errors(token: str, chat: str | None = None) -> Iterator[None]:
    """Around calls of the library. `chat` is where they send to."""
    try:
        yield
    except TransportError:
        raise
    except _Refused as refusal:
        raise _meaning(refusal, token, chat) from None
    except TimedOut:
        raise Unavailable(f"Telegram did not answer in time: {_CHECK_NETWORK}") from None
    except NetworkError as error:
        cause = _quotable(str(error), token)
        raise Unavailable(f"Telegram cannot be reached ({cause}): {_CHECK_NETWORK}") from None
    except Exception as error:  # its parsers raise whatever an unexpected shape leads to
        cause = _quotable(f"{type(error).__name__}: {error}", token)
        fix = "if it lasts, upgrade python-telegram-bot"
        raise Unavailable(f"Telegram's client library failed ({cause}): {fix}") from None


def _meaning(refusal: _Refused, token: str, chat: str | None) -> TransportError:
    status, answer = refusal.status, refusal.answer or {}
    details = answer.get("parameters") or {}
    said = _quotable(str(answer.get("description", refusal)), token)
    if status == 429:
        text = "Telegram is asked too often: it takes requests again after a wait"
        return Unavailable(text, details.get("retry_after"))
    if status >= 500:
        return Unavailable(f"Telegram's server is failing ({said}): wait until it is back")
    if status == 413:
        return Undeliverable("Telegram's server takes no file of this size: raise its limit")
    if refusal.answer is None:
        kind = BadToken if status in (401, 404) else Unavailable
        return kind(f"What answers is not Telegram's Bot API ({said}): {_CHECK_NETWORK}")
    if status == 401:
        return BadToken(f"Telegram rejects the token: {_MEND_TOKEN}")
    if status == 404:
        return BadToken(f"Telegram knows no such bot: {_MEND_TOKEN}, and {_CHECK_URL}")
    if status == 409 and "webhook" in said.lower():
        fix = "remove it with the Bot API's deleteWebhook, or give this home a bot of its own"
        return Unavailable(f"Telegram hands this bot's messages to a webhook: {fix}")
    if status == 409:
        fix = "stop it, or give this home a bot of its own"
        return Unavailable(f"Another program reads this Telegram bot's messages: {fix}")
    if chat is None:
        return Unavailable(f"Telegram refuses the bot ({said}): {_CHECK_URL}")
    if moved_to := details.get("migrate_to_chat_id"):
        return Undeliverable(f"Telegram has given the group {chat} a new id: use {moved_to}")
    if status == 403 or "chat not found" in said:
        fix = "open the bot's chat and press Start or Unblock, or add the bot to the group"
        return Undeliverable(f"Telegram lets the bot send nothing to {chat} ({said}): {fix}")
    return Undeliverable(f"Telegram refuses a message to {chat} ({said}): change the message")


def _quotable(text: str, token: str) -> str:
    """A server may repeat the URL, with the token's colon encoded or not."""
    secret = token.partition(":")[2]
    return " ".join(text.replace(secret, "***").split())[:200].rstrip(":")
