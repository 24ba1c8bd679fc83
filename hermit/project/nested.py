"""Repositories inside a worktree. A worker writes their config, and git would run what it names."""

import re
from pathlib import Path

from hermit.project.repo import Repo

SUBMODULE_MODE = "160000"
# With any less, git would run itself in each submodule.
STAY_OUT = "--ignore-submodules=dirty"
_HARMLESS = re.compile(
    r"""core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|worktree|ignorecase
    |precomposeunicode|symlinks) | extensions\.(?:objectformat|refstorage) | user\.(?:name|email)
    | remote\..+\.(?:url|fetch) | branch\..+\.(?:remote|merge) | submodule\..+\.(?:url|active)""",
    re.VERBOSE,
)


def with_changes(git: Repo) -> list[str]:
    """The submodules that have uncommitted changes of their own."""
    entries = (each.partition("\t") for each in git.names("ls-files", "-z", "--stage"))
    names = (name for about, _, name in entries if about.startswith(SUBMODULE_MODE))
    return [n for n in names if not (git.top / n).is_symlink() and has_changes(git.top / n)]


def has_changes(folder: Path) -> bool:
    """A repository that cannot be asked safely is taken to have some."""
    if not (folder / ".git").exists():
        return False
    git = Repo(folder)
    words = git.names("config", "--list", "--name-only", "--show-scope", "-z")
    scoped = zip(words[::2], words[1::2], strict=True)
    own = (name for scope, name in scoped if scope in ("local", "worktree"))
    if not all(map(_HARMLESS.fullmatch, own)):
        return True
    return bool(git.text("status", "--porcelain", STAY_OUT) or with_changes(git))
