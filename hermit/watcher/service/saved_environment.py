"""Chooses the environment variables to save for an installed watcher.

Cron, systemd and launchd give the programs that they start almost none.
"""

import os

from hermit.model.settings.agents import DEFAULT_AGENT
from hermit.model.settings.profile import plain_profile
from hermit.store.home import Home
from hermit.store.scan.index import Index
from hermit.store.secrets.secrets_file import save_secret
from hermit.store.transaction.transaction import read_home
from hermit.system.network import proxy_variables
from hermit.workers.environment import read_secrets, worker_environment


def to_save(home: Home) -> dict[str, str]:
    """Return the PATH and the variables that every agent gets by default, but never a secret."""
    saved = {
        name: value for name, value in _default_variables(home).items() if not _has_password(value)
    }
    saved.pop("TMPDIR", None)  # that folder may be removed when the user logs out
    folders = dict.fromkeys(folder for folder in os.get_exec_path() if os.path.isabs(folder))
    return saved | {"PATH": os.pathsep.join(folders)}


def save_proxy_logins(home: Home) -> dict[str, bool]:
    """Add this shell's proxy variables that hold a password to `state/secrets.env`.

    A value that the file has already is kept. Return whether the file now has this shell's value,
    by the variable's name.
    """
    secrets, is_saved = read_secrets(home)[0], {}
    for name, value in proxy_variables().items():
        if _has_password(value) and value.isprintable():
            if name not in secrets:
                save_secret(home, name, value)
            is_saved[name] = secrets.get(name, value) == value
    return is_saved


def umask() -> int:
    """Return this process's umask."""
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def unsaved_variables(home: Home) -> list[str]:
    """Return the variables that workers get from this shell, but would not under a scheduler."""
    with Index(home) as index:
        profiles = read_home(index).board.profiles.values()
    passed = {name for profile in profiles for name in profile.pass_env if name in os.environ}
    passed |= {name for name, value in _default_variables(home).items() if _has_password(value)}
    return sorted(passed - to_save(home).keys() - read_secrets(home)[0].keys())


def _default_variables(home: Home) -> dict[str, str]:
    names = worker_environment(home, plain_profile(DEFAULT_AGENT), {})
    return {name: os.environ[name] for name in names if name in os.environ}


def _has_password(value: str) -> bool:
    """Return whether a value seems to hold a password, as `http://user:password@proxy` does."""
    return "@" in value and not value.startswith("/") and ":" in value
