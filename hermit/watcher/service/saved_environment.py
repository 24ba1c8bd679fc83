"""What an installed watcher keeps of the user's environment. A scheduler gives it almost none."""

import os

from hermit.model.settings.profile import DEFAULT_AGENT, Profile
from hermit.store.home import Home
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import look
from hermit.workers.environment import read_secrets, worker_environment


def to_save(home: Home) -> dict[str, str]:
    """The PATH, and what every agent gets without asking. Never a secret."""
    saved = {name: value for name, value in _ordinary(home).items() if not _has_login(value)}
    saved.pop("TMPDIR", None)  # it may go with this login
    folders = dict.fromkeys(folder for folder in os.get_exec_path() if os.path.isabs(folder))
    return saved | {"PATH": os.pathsep.join(folders)}


def umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def left_behind(home: Home) -> list[str]:
    """The variables that workers get from this shell, and would not get under a scheduler."""
    with Index(home) as index:
        profiles = look(index).board.profiles.values()
    passed = {name for profile in profiles for name in profile.pass_env if name in os.environ}
    passed |= {name for name, value in _ordinary(home).items() if _has_login(value)}
    return sorted(passed - to_save(home).keys() - read_secrets(home)[0].keys())


def _ordinary(home: Home) -> dict[str, str]:
    names = worker_environment(home, Profile(kind=DEFAULT_AGENT), {})
    return {name: os.environ[name] for name in names if name in os.environ}


def _has_login(value: str) -> bool:
    """As a proxy's address may: `http://user:password@host`."""
    return "@" in value and not value.startswith("/") and ":" in value
