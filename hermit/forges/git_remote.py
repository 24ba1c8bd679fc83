"""Fetches from a project's remotes and pushes to them, unattended and never by force."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from hermit.forges.base import Declined, Unavailable
from hermit.forges.locating import Location, git_login
from hermit.model.settings.forge import ForgeSettings
from hermit.projects.git.remotes import remotes_of
from hermit.projects.git.repo import Repo
from hermit.system import locks
from hermit.system.git_calls import GitFailed, GitKilled, transport_variables

_FETCH_TIMEOUT, _PUSH_TIMEOUT = 120.0, 600.0
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
_PUSH = ("push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_LOGIN_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]+@")
_REFUSED = re.compile(
    r"remote rejected|denied|authentication failed|could not read username|not found"
    r"|error: 40[134]",
    re.IGNORECASE,
)
_MISSING_REF = re.compile(r"couldn't find remote ref (?:refs/heads/)?(\S+)", re.IGNORECASE)


class BaseGone(Declined):
    """A fetch of a branch that the remote does not have, as after it was renamed or deleted."""


class Login(NamedTuple):
    """A forge, and the token with which git may log in there."""

    location: Location
    token: str


class GitRemote:
    """The remote that has a project's base, and the one that gets its cards' branches.

    Over HTTP, git logs in to the forge with Hermit's token. Otherwise it uses the user's own login.
    """

    def __init__(self, repo: Repo, settings: ForgeSettings, login: Login | None) -> None:
        self._repo, self.names = repo, remotes_of(repo, settings)
        self._login: dict[str, str] = {}
        if login:
            for name in set(self.names):
                self._login |= git_login(*login, repo.text("remote", "get-url", name))

    def fetch(self, bases: Iterable[str]) -> None:
        """Fetch the cards' branches, and these bases, each of which is REMOTE/BRANCH."""
        base, push = self.names
        wanted: dict[str, list[str]] = {base: [], push: []}
        for name in {each.removeprefix(f"{base}/") for each in bases}:
            wanted[base].append(f"+refs/heads/{name}:refs/remotes/{base}/{name}")
        wanted[push].append(f"+refs/heads/hermit/*:refs/remotes/{push}/hermit/*")
        # Of two fetches at once, one would fail.
        lock = self._repo.path_of("--git-common-dir") / "hermit-fetch"
        with locks.locked(lock, _FETCH_TIMEOUT, busy=Unavailable("another fetch hangs; wait")):
            for remote, refspecs in wanted.items():
                if refspecs:
                    self._run(remote, _FETCH_TIMEOUT, *_FETCH, "--prune", "--", remote, *refspecs)

    def fetch_pull_request(self, id: str) -> None:
        """Fetch the commits of a pull request, whose branch may be gone. It changes no ref."""
        with suppress(Declined):
            remote = self.names.base
            self._run(remote, _FETCH_TIMEOUT, *_FETCH, "--", remote, f"refs/pull/{id}/head")

    def push(self, commit: str, branch: str) -> None:
        """Move a card's branch on the remote forward to a commit."""
        repo, remote = self._repo, self.names.push
        # Git LFS uploads its files in a hook, and Hermit runs none.
        if repo.answer("grep", "-q", "filter=lfs", commit, "--", ".gitattributes") is not None:
            self._run(remote, _PUSH_TIMEOUT, "lfs", "push", remote, commit)
        self._run(remote, _PUSH_TIMEOUT, *_PUSH, "--", remote, f"{commit}:refs/heads/{branch}")

    def delete(self, branch: str, commit: str) -> None:
        """Delete a card's branch on the remote, unless it has moved on from `commit`."""
        remote, ref = self.names.push, f"refs/heads/{branch}"
        lease = f"--force-with-lease={ref}:{commit}"
        self._run(remote, _PUSH_TIMEOUT, *_PUSH, lease, "--", remote, f":{ref}")

    def _run(self, remote: str, timeout: float, *arguments: str) -> None:
        env = transport_variables() | {"GIT_TERMINAL_PROMPT": "0"}
        try:
            self._repo.run(*arguments, env=env, settings=self._login, timeout=timeout)
        except (GitFailed, GitKilled) as error:
            cause = _LOGIN_IN_ADDRESS.sub("", str(error)).replace("; ", ", ")
            if missing := _MISSING_REF.search(cause):
                fix = "set `base` to one that it has"
                raise BaseGone(f"{remote} has no branch {missing[1]}; {fix}") from None
            fix = f"see: git -C {os.fspath(self._repo.top)} ls-remote {remote}"
            raise (Declined if _REFUSED.search(cause) else Unavailable)(f"{cause}; {fix}") from None
