"""Gives Claude profiles a subscription token, where their workers cannot use the user's login.

That is so in a container, and under cron on macOS.
"""

import re

from hermit.actions import settings
from hermit.actions.intake.intake import take_file
from hermit.agents.claude.adapter import SUBSCRIPTION_TOKEN
from hermit.model.cards.events import OPERATOR, EventType
from hermit.model.errors import Refusal
from hermit.store.home import Home
from hermit.store.secrets.secrets_file import save_secret
from hermit.store.transaction.draft import Draft


def read_token(typed: str) -> str:
    """Validate a pasted subscription token, and return it without white space.

    The refusal never repeats a wrong value, since that may be another secret.
    """
    token = "".join(typed.split())
    if token and not re.fullmatch(r"sk-ant-oat[A-Za-z0-9_-]{8,500}", token):
        raise Refusal("that is not what `claude setup-token` prints, which starts with sk-ant-oat")
    return token


def save_token(home: Home, token: str) -> None:
    """Write a subscription token to the secrets file."""
    save_secret(home, SUBSCRIPTION_TOKEN, token)


def pass_token_on(draft: Draft, profiles: list[str]) -> None:
    """Add the subscription token's variable to the `pass_env` of each of these profiles.

    One with `default_login` is left alone if it gets the token from the default profile.
    """
    board = draft.board
    if (default := board.config.default_profile) in profiles:
        profiles = [x for x in profiles if x == default or not board.profiles[x].default_login]
    for name in profiles:
        take_file(draft, settings.path_of(draft.state, name))
    for name in profiles:
        passed = dict.fromkeys([*draft.board.profiles[name].pass_env, SUBSCRIPTION_TOKEN])
        done = settings.write(draft, "pass_env", ",".join(passed), name)
        draft.note(EventType.EDITED, done.path, OPERATOR, "set pass_env")
