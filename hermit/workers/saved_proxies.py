"""Reads a proxy's address from `state/secrets.env`, for the programs that start without it.

A scheduler starts the watcher with the variables that `watcher.install` saved, and those hold no
password.
"""

import os

from hermit.model.rules.proxies import PROXY_VARIABLES
from hermit.store.home import Home
from hermit.workers.environment import read_secrets


def use_saved_proxies(home: Home) -> None:
    """Set the proxy variables of `state/secrets.env` in this process, unless it has its own."""
    own = {name.lower() for name in PROXY_VARIABLES if os.environ.get(name)}
    for name, value in read_secrets(home)[0].items():
        if name in PROXY_VARIABLES and name.lower() not in own:
            os.environ[name] = value
