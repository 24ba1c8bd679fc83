"""Runs git in a checkout of the user's project, or in one of its worktrees."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from hermit.model.errors import Refusal
from hermit.system import old_git
from hermit.system.git_calls import GitFailed, run_git

# Git must not work in the background, or resolve a conflict without saying so.
_QUIET = {"gc.auto": "0", "maintenance.auto": "false", "rerere.enabled": "false"}
_QUIET["core.safecrlf"] = "false"  # it would refuse to save a file over its line ends

_FALLBACK_IDENTITY = {
    "GIT_AUTHOR_NAME": "Hermit",
    "GIT_AUTHOR_EMAIL": "hermit@localhost",
    "GIT_COMMITTER_NAME": "Hermit",
    "GIT_COMMITTER_EMAIL": "hermit@localhost",
}
_CORRECT_THE_CONFIG = "correct `project` or its `path` in state/config.yaml"
ORIGIN = "refs/remotes/origin"
_USUAL_BASES = ("main", "master", "trunk")


@cache
def _usual_variables(version: tuple[int, ...]) -> dict[str, str]:
    """Return the variables that every git command gets, for this version of git."""
    return _variables({})


def _variables(more_settings: Mapping[str, str]) -> dict[str, str]:
    settings = _QUIET | old_git.sync_settings() | dict(more_settings)
    variables = {"GIT_CONFIG_COUNT": str(len(settings)), "GIT_OPTIONAL_LOCKS": "0"}
    for number, (name, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def listing(names: Iterable[str]) -> bytes:
    """Return file names separated by NUL, as input for a git command that takes `-z`."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)


class Repo:
    """A work tree of a git repository, in which git commands are run."""

    def __init__(self, top: Path) -> None:
        self.top = top

    def run(
        self,
        *arguments: str,
        env: Mapping[str, str] | None = None,
        settings: Mapping[str, str] | None = None,
        **options: Any,
    ) -> bytes:
        """Run git there, and return what it prints. The options are those of `run_git`.

        `settings` are entries for git's config. They do not show on its command line.
        """
        variables = _variables(settings) if settings else _usual_variables(old_git.version())
        return run_git(self.top, *arguments, env=variables | dict(env or {}), **options)

    def text(self, *arguments: str, data: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        """Run git, and return what it prints as text, without the last line break."""
        return os.fsdecode(self.run(*arguments, data=data, env=env)).removesuffix("\n")

    def answer(self, *arguments: str) -> str | None:
        """Run git and return what it prints, or None if it fails, as some commands do for "no"."""
        try:
            return self.text(*arguments)
        except GitFailed:
            return None

    def names(self, *arguments: str) -> list[str]:
        """Run a git command that has `-z`, and return the entries that it prints."""
        return self.text(*arguments).split("\0")[:-1]

    def commit(self, ref: str) -> str | None:
        """Return the id of the commit that `ref` names, or None if there is none."""
        return self.answer("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def commits(self, *refs: str) -> list[str | None]:
        """Return what `commit` does for each of these refs, but from one git process."""
        questions = os.fsencode("".join(f"{ref}^{{commit}}\n" for ref in refs))
        try:
            lines = self.text("cat-file", "--batch-check=%(objectname)", data=questions).split("\n")
        except GitFailed:  # one damaged commit must not hide the others
            return [self.commit(ref) for ref in refs]
        return [None if " " in line else line for line in lines]  # as in "NAME missing"

    def tree(self, commit: str) -> str:
        return self.text("rev-parse", f"{commit}^{{tree}}")

    def update_refs(self, orders: str) -> None:
        """Carry out all of these lines for `update-ref --stdin`, or none."""
        if orders:
            self.run("update-ref", "--stdin", data=os.fsencode(orders))

    def contains(self, ref: str, commit: str) -> bool:
        """Return whether `commit` is `ref` or one of its ancestors."""
        return self.answer("merge-base", "--is-ancestor", commit, ref) is not None

    def ignored(self, names: Iterable[str]) -> set[str]:
        """Return those of these paths that git ignores."""
        if not (data := listing(f"./{name}" for name in names)):
            return set()
        # This one command refuses literal pathspecs, and exits 1 if nothing is ignored.
        plain = {"GIT_LITERAL_PATHSPECS": "0"}
        printed = self.run(
            "check-ignore", "--no-index", "-z", "--stdin", data=data, env=plain, also_ok=1
        )
        return {name.removeprefix("./") for name in os.fsdecode(printed).split("\0")[:-1]}

    def path_of(self, flag: str) -> Path:
        """Return the absolute path that a flag of `git rev-parse`, such as `--git-dir`, gives."""
        return Path(self.text("rev-parse", "--path-format=absolute", flag)).resolve()

    def paths_of(self, *flags: str) -> list[Path]:
        """Return what `path_of` does for each of these flags, but from one git process."""
        lines = self.text("rev-parse", "--path-format=absolute", *flags).split("\n")
        if len(lines) != len(flags):  # a path has a line break in it
            return [self.path_of(flag) for flag in flags]
        return [Path(line).resolve() for line in lines]

    @cached_property
    def common_folder(self) -> Path:
        """Return the git folder that all of the repository's work trees share.

        Git is asked only once, so this cannot show that a worker has changed its worktree's link.
        """
        return self.path_of("--git-common-dir")

    def checkouts_of(self, ref: str) -> list[Path]:
        """Return this repository's work trees that are on the branch, and whose folders exist.

        A copy of a repository also lists the worktrees of its original, which are left out.
        """
        records = self.text("worktree", "list", "--porcelain").split("\n\n")
        lines = (record.split("\n") for record in records)
        folders = (
            Path(each[0].removeprefix("worktree ")) for each in lines if f"branch {ref}" in each
        )
        return [each.resolve() for each in folders if each.exists() and not self._is_foreign(each)]

    def _is_foreign(self, folder: Path) -> bool:
        """Return whether the folder is a work tree of another repository."""
        with suppress(GitFailed):
            return Repo(folder).common_folder != self.common_folder
        return False

    @cached_property
    def identity(self) -> dict[str, str]:
        """Return the variables that make Hermit a commit's author, if git has no user set."""
        known = self.answer("config", "user.name") and self.answer("config", "user.email")
        return {} if known else _FALLBACK_IDENTITY

    def has_lost_upstream(self, branch: str) -> bool:
        """Return whether a local branch follows one that its remote has deleted or renamed."""
        listed = ("for-each-ref", "--format=%(upstream:track)", f"refs/heads/{branch}")
        return self.text(*listed) == "[gone]"

    def without_remote(self, base: str) -> str:
        """Return BRANCH for a base that is REMOTE/BRANCH, and any other base as it is."""
        is_remotes = "/" in base and self.commit(f"refs/remotes/{base}")
        return base.partition("/")[2] if is_remotes else base

    def default_branch(self) -> str:
        """Return the branch that cards start from when no `base` is set.

        It is origin's default. A rename there leaves `origin/HEAD` pointing at nothing, and a local
        branch of the old name behind, so the usual names on origin come before the local ones.
        """
        listed = ("for-each-ref", "--format=%(refname) %(upstream)", "refs/heads", ORIGIN)
        upstreams = dict(line.split(" ") for line in self.text(*listed).splitlines())
        default = self.answer("symbolic-ref", "-q", f"{ORIGIN}/HEAD") or ""
        local = [f"refs/heads/{name}" for name in _USUAL_BASES]
        remote = [f"{ORIGIN}/{name}" for name in _USUAL_BASES] if default else []
        current = self.answer("symbolic-ref", "-q", "HEAD") or ""
        for ref in (default, *remote, *local, current):
            if ref not in upstreams:
                continue
            name = ref.removeprefix(f"{ORIGIN}/").removeprefix("refs/heads/")
            followers = [each for each in local if upstreams.get(each) == ref]
            if followers and f"refs/heads/{name}" not in upstreams:
                return followers[0].removeprefix("refs/heads/")
            return name
        raise Refusal(f"{self.top} has no default branch; set `base` in state/config.yaml")


def open_project(folder: str, fix: str = _CORRECT_THE_CONFIG) -> tuple[Repo, str]:
    """Return the repository that holds the project, and the project's path inside it."""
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
