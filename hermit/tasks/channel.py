"""Commands that set up and test how Hermit reaches you, and show its undelivered notices."""

import os
import re
import sys
from dataclasses import replace

from invoke.context import Context
from invoke.exceptions import Exit

from hermit.model.errors import Refusal
from hermit.tasks.cli.command import changing, choice, command, print_json, print_lines, reading


@command(clear="Count them as read, so that they go.")
def outbox(c: Context, clear: bool = False, json: bool = False) -> None:
    """Show the notices that have not reached you yet."""
    from hermit.actions.commands import require_operator
    from hermit.model.fields.field_types import to_json
    from hermit.store.local import outbox
    from hermit.system.terminal import Terminal
    from hermit.views.notice_view import notice_lines

    if clear:
        require_operator()
    with reading() as state:
        notices = [each for each in outbox.notices(state.home) if not each.to]
    if json:
        print_json([to_json(notice, defaults=True) for notice in notices])
    else:
        print_lines(notice_lines(notices, state.board.config.zone, Terminal.current()))
    if clear:
        outbox.remove(state.home, notices)


_WHERE_FROM = {
    "telegram": "In Telegram, send /newbot to @BotFather.",
    "discord": "At discord.com/developers, make an application, and invite its bot to a server.",
}


@command(
    service="telegram, discord or imessage.",
    api_url="The root of a self-hosted Bot API server.",
)
def setup(c: Context, service: str, api_url: str | None = None) -> None:
    """Pair a chat of yours with this home, by a one-time code."""
    from hermit.actions import settings as config_keys
    from hermit.actions.commands import require_operator
    from hermit.channels import pairing
    from hermit.channels.settings import ResolvedChannels
    from hermit.model.settings.channels import ChatService
    from hermit.store.extras import require_extra
    from hermit.store.secrets.secrets_file import save_secret

    require_operator()
    chosen = choice("the service", service, ChatService)
    if api_url:
        config_keys.check(f"channels.{chosen}.api_url", api_url)
    with reading() as state:
        home, settings = state.home, ResolvedChannels.of(state.home, state.board.config)
    new_secrets = {}
    if chosen is not ChatService.IMESSAGE:
        require_extra(chosen)  # before anyone goes to fetch a token
        if not settings.secrets.get(chosen.token_name):
            new_secrets[chosen.token_name] = _token(chosen.token_name, chosen)
        settings = replace(settings, secrets={**settings.secrets, **new_secrets})
        settings = settings.with_bot(chosen, api_url)

    def show(bot: str, code: str) -> None:
        print_lines([f"Send this code to {bot} on {chosen.label}, within 10 minutes: {code}"])

    user = pairing.pair(home, settings, chosen, show)
    for name, token in new_secrets.items():
        save_secret(home, name, token)
    changing(lambda draft: pairing.allow(draft, chosen, user, api_url))
    print_lines([f"Paired with user {user}. While the watcher runs, the bot hears you."])


def _token(name: str, service: str) -> str:
    """Return the bot's token, from the environment or by asking for it.

    The caller also saves a token from the environment, since a watcher that cron starts would not
    have that variable.
    """
    from hermit.tasks.cli import prompts

    def read(typed: str) -> str:
        if not re.fullmatch(r"[\w.:-]+", typed.strip()):
            raise Refusal(f"that is no bot's token; copy it again for {name}")
        return typed.strip()

    if os.environ.get(name):
        return read(os.environ[name])
    if not sys.stdin.isatty():
        raise Refusal(f"{name} is not set; add it to state/secrets.env, and run this again")
    print_lines([f"{_WHERE_FROM[service]} Then paste its token here."])
    return prompts.ask("Token", "", read, secret=True)


@command(channel="Only this one: telegram, discord, imessage, push or desktop.")
def test(c: Context, channel: str | None = None, json: bool = False) -> None:
    """Send a message by each channel. Exits 1 if one fails."""
    from hermit.actions.commands import require_operator
    from hermit.channels.checking import send_tests
    from hermit.channels.settings import ResolvedChannels

    require_operator()
    with reading() as state:
        settings = ResolvedChannels.of(state.home, state.board.config)
    errors = send_tests(state.home, settings, channel and channel.strip().lower())
    if json:
        print_json([{"channel": name, "error": error} for name, error in errors.items()])
    else:
        print_lines(f"{name}: {error or 'sent'}" for name, error in errors.items())
    if any(errors.values()):
        raise Exit(code=1)
