"""Pairs a bot with the operator, who sends it a code that only their terminal shows.

That message gives Hermit the operator's user id on the chat service.
"""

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
_MAX_WRONG_CODES = 20
_PAIRED = "You are paired with Hermit. Send `help` to see what you can do here."


def pair(
    home: Home, settings: ResolvedChannels, service: ChatService, show: Callable[[str, str], None]
) -> str:
    """Wait for someone to send a new code to the bot, and return that user's id.

    `show` is called with the bot's name and the code.
    """
    logging.disable()  # the libraries log addresses, and those hold tokens
    with _sole_listener(home):
        try:
            return asyncio.run(_await_code(home, settings, service, show))
        except TransportError as error:
            raise Refusal(f"{service}: {error}") from None
        except TimeoutError:
            raise Refusal("the code did not come within 10 minutes; run this again") from None


def allow(draft: Draft, service: ChatService, user: str, api_url: str | None) -> None:
    """Add a user to a bot's `allowed_users` in the config, and set its `api_url` if given."""
    channels = draft.board.config.channels
    bot = (channels and channels.bots.get(service)) or Bot()
    users = ",".join(dict.fromkeys([*bot.allowed_users, user]))
    config_keys.change(draft, f"channels.{service}.allowed_users", users)
    if api_url:
        config_keys.change(draft, f"channels.{service}.api_url", api_url)


@contextmanager
def _sole_listener(home: Home) -> Iterator[None]:
    """Have the watcher stop listening to the bots, and hold the listener's lock meanwhile."""
    busy = Refusal("something else listens to the bot; end any other `channel.setup`")
    with locked(wanted_lock_of(home), 1.0, busy=busy):
        home.runs.wake_watcher()
        with locked(lock_of(home), 40.0, busy=busy, waiting_for="the bot's listener to stop"):
            yield


async def _await_code(
    home: Home, settings: ResolvedChannels, service: ChatService, show: Callable[[str, str], None]
) -> str:
    transport, code = settings.make_transport(home, service), f"{secrets.randbelow(10**8):08}"
    known = settings.channels.bots.get(service, Bot()).allowed_users
    sender = asyncio.get_running_loop().create_future()
    wrong = 0

    async def on_message(incoming: IncomingMessage) -> None:
        nonlocal wrong
        if code in incoming.text.split():
            # The service may deliver the code again, and it must not then reach the agent.
            Inbox(home).ignore(service, incoming)
            if not sender.done():
                sender.set_result(incoming)
        elif incoming.user in known or (sender.done() and incoming.user == sender.result().user):
            Inbox(home).add(service, incoming)
        elif incoming.text.isdigit() and (wrong := wrong + 1) > _MAX_WRONG_CODES:
            raise Refusal("someone is guessing at the code; run this again for a new one")

    try:
        name = await transport.open()
        listening = asyncio.create_task(transport.listen(on_message))
        show(name, code)
        await asyncio.wait([sender, listening], timeout=_PATIENCE, return_when="FIRST_COMPLETED")
        if listening.done():
            listening.result()
        listening.cancel()
        await asyncio.wait([listening])
        if not sender.done():
            raise TimeoutError
        return await _greet(transport, sender.result())
    finally:
        await transport.close()


async def _greet(transport: ChatTransport, incoming: IncomingMessage) -> str:
    with suppress(TransportError):
        await transport.send(incoming.chat, OutgoingMessage(text=_PAIRED))
    return incoming.user
