"""A checkout of the user's project, or one of its worktrees."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.project.git_calls import GitFailed, run_git

# Nothing may go on in the background, or settle a conflict unseen.
_QUIET = {"gc.auto": "0", "maintenance.auto": "false", "rerere.enabled": "false"}
_QUIET["core.safecrlf"] = "false"  # it would refuse to save a file over its line ends
_SETTINGS = {"GIT_CONFIG_COUNT": str(len(_QUIET)), "GIT_OPTIONAL_LOCKS": "0"}
for _number, (_name, _value) in enumerate(_QUIET.items()):
    _SETTINGS |= {f"GIT_CONFIG_KEY_{_number}": _name, f"GIT_CONFIG_VALUE_{_number}": _value}

_STAND_IN = {
    "GIT_AUTHOR_NAME": "Hermit",
    "GIT_AUTHOR_EMAIL": "hermit@localhost",
    "GIT_COMMITTER_NAME": "Hermit",
    "GIT_COMMITTER_EMAIL": "hermit@localhost",
}
_USUAL_BASES = ("main", "master", "trunk")


def listing(names: Iterable[str]) -> bytes:
    """File names, for a git command that takes `-z`."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)


@dataclass(frozen=True)
class Repo:
    top: Path

    def run(
        self, *arguments: str, data: bytes = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        return run_git(self.top, *arguments, data=data, env=_SETTINGS | dict(env or {}))

    def text(self, *arguments: str, data: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run(*arguments, data=data, env=env)).removesuffix("\n")

    def answer(self, *arguments: str) -> str | None:
        """For a question to which git says no by failing."""
        try:
            return self.text(*arguments)
        except GitFailed:
            return None

    def names(self, *arguments: str) -> list[str]:
        return self.text(*arguments).split("\0")[:-1]

    def commit(self, ref: str) -> str | None:
        return self.answer("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def contains(self, ref: str, commit: str) -> bool:
        return self.answer("merge-base", "--is-ancestor", commit, ref) is not None

    def path_of(self, question: str) -> Path:
        return Path(self.text("rev-parse", "--path-format=absolute", question)).resolve()

    def checkouts_of(self, ref: str) -> list[Path]:
        """The work trees that are on this branch, and whose folders exist."""
        records = self.text("worktree", "list", "--porcelain", "-z").split("\0\0")
        lines = (record.split("\0") for record in records)
        folders = (
            Path(each[0].removeprefix("worktree ")) for each in lines if f"branch {ref}" in each
        )
        return [folder.resolve() for folder in folders if folder.exists()]

    @cached_property
    def identity(self) -> dict[str, str]:
        """The variables that a commit needs. There are none if the user has told git a name."""
        known = self.answer("config", "user.name") and self.answer("config", "user.email")
        return {} if known else _STAND_IN

    def default_branch(self) -> str:
        remote = self.answer("symbolic-ref", "-q", "refs/remotes/origin/HEAD") or ""
        current = self.answer("symbolic-ref", "-q", "HEAD") or ""
        candidates = (
            remote.removeprefix("refs/remotes/origin/"),
            *_USUAL_BASES,
            current.removeprefix("refs/heads/"),
        )
        for name in candidates:
            if name and self.commit(f"refs/heads/{name}"):
                return name
        raise Refusal(f"{self.top} has no default branch; set `base` in state/config.yaml")


def open_project(folder: str) -> tuple[Repo, str]:
    """The repository that holds the project, and the project's place in it."""
    fix = "correct `project` in state/config.yaml"
    if not os.path.isdir(folder):
        raise Refusal(f"the project {folder} is not a directory; {fix}")
    try:
        here = Repo(Path(folder))
        repo, prefix = (
            Repo(here.path_of("--show-toplevel")),
            here.text("rev-parse", "--show-prefix"),
        )
    except GitFailed as error:
        raise Refusal(f"the project {folder} is not a git checkout ({error}); {fix}") from None
    if not repo.text("for-each-ref", "--count=1", "refs/heads") and not repo.commit("HEAD"):
        raise Refusal(f"the project {folder} has no commit yet; make one, then try again")
    return repo, prefix
