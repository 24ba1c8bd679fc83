"""Finding the operator's numeric id: they send the bot a code that only their terminal shows."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from hermit.actions import settings as config_keys
from hermit.channels.chat.inbox import Inbox
from hermit.channels.job import lock_of, wanted_lock_of
from hermit.channels.settings import ResolvedChannels
from hermit.channels.transport import (
    ChatTransport,
    IncomingMessage,
    OutgoingMessage,
    TransportError,
)
from hermit.model.errors import Refusal
from hermit.model.settings.channels import Bot, ChatService
from hermit.store.home import Home
from hermit.store.transaction.draft import Draft
from hermit.system.locks import locked

_PATIENCE = 600.0
_MOST_WRONG = 20
_PAIRED = "You are paired with Hermit. Send `help` to see what you can do here."


def pair(
    home: Home, settings: ResolvedChannels, service: ChatService, show: Callable[[str, str], None]
) -> str:
    """`show` gets the bot's name and the code. Returns the id of whoever sent that."""
    logging.disable()  # the libraries log addresses, and those hold tokens
    with _sole_listener(home):
        try:
            return asyncio.run(_await_code(home, settings, service, show))
        except TransportError as error:
            raise Refusal(f"{service}: {error}") from None
        except TimeoutError:
            raise Refusal("the code did not come within 10 minutes; run this again") from None


def allow(draft: Draft, service: ChatService, user: str, api_url: str | None) -> None:
    channels = draft.board.config.channels
    bot = (channels and channels.bots.get(service)) or Bot()
    users = ",".join(dict.fromkeys([*bot.allowed_users, user]))
    config_keys.change(draft, f"channels.{service}.allowed_users", users)
    if api_url:
        config_keys.change(draft, f"channels.{service}.api_url", api_url)


@contextmanager
def _sole_listener(home: Home) -> Iterator[None]:
    busy = Refusal("something else listens to the bot; end any other `channel.setup`")
    with locked(wanted_lock_of(home), 1.0, busy=busy):
        home.runs.wake_watcher()
        with locked(lock_of(home), 40.0, busy=busy, waiting_for="the bot's listener to stop"):
            yield


async def _await_code(
    home: Home, settings: ResolvedChannels, service: ChatService, show: Callable[[str, str], None]
) -> str:
    line, code = settings.line(home, service), f"{secrets.randbelow(10**8):08}"
    known = settings.channels.bots[service].allowed_users
    sender = asyncio.get_running_loop().create_future()
    wrong = 0

    async def hear(heard: IncomingMessage) -> None:
        nonlocal wrong
        if code in heard.text.split():
            # The service gives it again unless it is acknowledged, and it is no message.
            Inbox(home).pass_over(service, heard)
            if not sender.done():
                sender.set_result(heard)
        elif str(heard.user) in known or (sender.done() and heard.user == sender.result().user):
            Inbox(home).take(service, heard)
        elif heard.text.isdigit() and (wrong := wrong + 1) > _MOST_WRONG:
            raise Refusal("someone is guessing at the code; run this again for a new one")

    try:
        name = await line.open()
        listening = asyncio.create_task(line.listen(hear))
        show(name, code)
        await asyncio.wait([sender, listening], timeout=_PATIENCE, return_when="FIRST_COMPLETED")
        if listening.done():
            listening.result()
        listening.cancel()
        await asyncio.wait([listening])
        if not sender.done():
            raise TimeoutError
        return await _greet(line, sender.result())
    finally:
        await line.close()


async def _greet(line: ChatTransport, heard: IncomingMessage) -> str:
    with suppress(TransportError):
        await line.send(heard.chat, OutgoingMessage(text=_PAIRED))
    return str(heard.user)
