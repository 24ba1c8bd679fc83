"""Resolves paths for the guard, and recognises secrets, credentials and what may be deleted."""

import glob
import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property

from hermit.agents.base import all_adapters
from hermit.model.sessions.guard_orders import GuardOrders

_CREDENTIALS = """.ssh .aws .azure .gnupg .password-store .netrc .pgpass .git-credentials .npmrc
    .pypirc .vault-token .kube/config .docker/config.json .cargo/credentials
    .cargo/credentials.toml .gem/credentials .terraform.d/credentials.tfrc.json
    .config/gh/hosts.yml .config/gcloud .config/git/credentials .local/share/keyrings
    Library/Keychains Library/Messages .ray/auth_token"""
_PUBLIC = re.compile(r".*/\.ssh/(.*\.pub|known_hosts|config)")
_OF_THE_SYSTEM = re.compile(r"/etc/g?shadow|/proc/[^/]+/environ")
_TEMPORARY = ("/tmp", "/var/tmp")


def is_within(path: str, folder: str) -> bool:
    """Return whether a path is the folder itself or lies under it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class GuardedPaths:
    """The paths that the guard protects, and tests for whether a path is one of them.

    The paths that it holds have their links resolved. Those given to its tests must have, too.
    """

    def __init__(self, orders: GuardOrders, env: Mapping[str, str]) -> None:
        self._orders, self._env = orders, env
        self._resolved: dict[str, str] = {}
        self.user = self.resolve(env.get("HOME") or os.path.expanduser("~"))
        self.workspace = self.resolve(orders.workspace)
        self.home = self.resolve(orders.home)
        self.records = [self.resolve(each) for each in orders.records]
        self.secrets = self.resolve(orders.secrets)

    def resolve(self, path: str, *, last_link: bool = True) -> str:
        """Return a path with its links resolved, except the last part if `last_link` is False.

        Many files share a folder, so each folder's result is cached.
        """
        folder, name = os.path.split(path)
        if name in ("", ".", ".."):
            return os.path.realpath(path)
        if folder not in self._resolved:
            self._resolved[folder] = os.path.realpath(folder)
        path = os.path.join(self._resolved[folder], name)
        return os.path.realpath(path) if last_link and os.path.islink(path) else path

    def is_secrets(self, path: str) -> bool:
        """Return whether a path is the home's secrets file, or an editor's copy of it."""
        named = self.resolve(self._orders.secrets, last_link=False)
        return path == self.secrets or path.startswith(named)

    @cached_property
    def credentials(self) -> list[str]:
        """Return the paths of the user's credentials, including the logins of the agents' CLIs."""
        paths = [os.path.join(self.user, each) for each in _CREDENTIALS.split()]
        # A CLI's login counts in its usual place, and also where a variable has moved it.
        for env in ({"HOME": self.user}, {**self._env, "HOME": self.user}):
            paths += (str(file) for adapter in all_adapters() for file in adapter.login_files(env))
        paths += (str(file) for each in all_adapters() for file in each.key_files(self._env))
        return [self.resolve(each) for each in paths]

    def is_credential(self, path: str, *, reading: bool) -> bool:
        if reading and _PUBLIC.fullmatch(path):
            return False
        is_known = any(is_within(path, each) for each in self.credentials)
        return is_known or _OF_THE_SYSTEM.fullmatch(path) is not None

    @cached_property
    def _roots(self) -> dict[str, bool]:
        """Return the folders that decide about deletion, each with whether its content may go."""
        temporary = filter(None, (*_TEMPORARY, self._env.get("TMPDIR")))
        valued = (self.user, self.home, *self._orders.valued)
        roots = {self.resolve(each): True for each in temporary}
        return roots | {self.resolve(each): False for each in valued} | {self.workspace: True}

    def is_disposable(self, path: str) -> bool:
        """Return whether a path may be deleted recursively: in the workspace or a temp folder.

        The nearest enclosing root decides, since a project can lie in the temporary folder.
        """
        if any(is_within(root, path) for root in self._roots):
            return False
        above = [root for root in self._roots if is_within(path, root)]
        return bool(above) and self._roots[max(above, key=len)]

    def fits(self, pattern: str, path: str) -> bool:
        """Return whether a path matches a rule's pattern, or lies under a match."""
        pattern = pattern.rstrip("/").removeprefix("**/") or "/"
        if "/" not in pattern and pattern not in ("~", ".", ".."):
            inside = path.removeprefix(self.workspace) if is_within(path, self.workspace) else path
            return any(fnmatchcase(name, pattern) for name in inside.split("/") if name)
        fixed, rest = self.start_of(pattern)
        whole = os.path.join(glob.escape(fixed), rest.replace("**/", "*")).rstrip("/")
        return fnmatchcase(path, whole) or fnmatchcase(path, f"{whole}/*")

    def start_of(self, pattern: str) -> tuple[str, str]:
        """Return the folder before a pattern's first wildcard, and the rest of the pattern."""
        names = pattern.split("/")
        count = next(
            (place for place, name in enumerate(names) if glob.has_magic(name)), len(names)
        )
        fixed = "/".join(names[:count]) or ("/" if pattern.startswith("/") else ".")
        fixed = self.user + fixed[1:] if names[0] == "~" else os.path.expanduser(fixed)
        return os.path.realpath(os.path.join(self.workspace, fixed)), "/".join(names[count:])
