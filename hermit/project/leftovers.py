"""The files of a worktree that are not in git: whose they are, and which may be committed."""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from hermit.model.redaction import Redactor
from hermit.project import nested
from hermit.project.repo import Repo

MAX_BYTES = 25_000_000
# Tools make these again by themselves, so they are neither committed nor missed.
_CACHES = (
    *("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".tox/"),
    *("*.egg-info/", ".venv/", "node_modules/", ".coverage", ".DS_Store"),
)
_CACHE_MARKS = ("/CACHEDIR.TAG", "/pyvenv.cfg")
_IN_CACHE = re.compile(r"(?:.*/)?(?:node_modules|\.venv|\.tox|[^/]+\.egg-info)/")
_GONE = "gone"


@dataclass
class Notes:
    """What Hermit knows of one worktree. It is kept beside git's own data on it."""

    prepared: list[str | None] | None = None  # the `setup` and `copy` that have succeeded there
    made: dict[str, str] = field(default_factory=dict)  # by `copy`, `setup` and `verify`
    copied: list[str] = field(default_factory=list)
    # While a reviewer or a check runs, the commit to return to if their supervisor is killed.
    return_to: str | None = None
    conflicts: list[str] = field(default_factory=list)  # files that Hermit's merges marked

    @classmethod
    def read(cls, git_folder: Path) -> "Notes | None":
        try:
            return cls(**json.loads((git_folder / "hermit.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def write(self, git_folder: Path) -> None:
        staged = git_folder / "hermit.json.new"
        staged.write_text(json.dumps(asdict(self)), encoding="ascii")
        staged.replace(git_folder / "hermit.json")


class Sorted(NamedTuple):
    fit: list[str]
    unfit: dict[str, str]  # each with the reason


def is_cache(path: Path) -> bool:
    is_named = any(fnmatchcase(path.name, each.rstrip("/")) for each in _CACHES)
    return is_named or any(os.path.exists(f"{path}{mark}") for mark in _CACHE_MARKS)


def stamps(git: Repo) -> dict[str, str]:
    """Each file that differs from the index, ignored ones too, with what shows a change to it."""
    changed = git.names("diff", "--name-only", "-z", "--no-renames", nested.STAY_OUT)
    changed += nested.with_changes(git)
    others = git.names("ls-files", "-z", "--others", *(f"--exclude={each}" for each in _CACHES))
    caches = tuple(os.path.dirname(name) + "/" for name in others if name.endswith(_CACHE_MARKS))
    names = (*changed, *(name for name in others if not name.startswith(caches)))
    return {name: _stamp(git.top / name) for name in (*names, *_passed_over(git))}


def _passed_over(git: Repo) -> list[str]:
    """New files in a cache's folder that the project tracks, or in an empty submodule's."""
    vendored, found = set(), list[str]()
    for entry in git.names("ls-files", "-z", "--stage"):
        name = entry.partition("\t")[2]
        if entry.startswith(nested.SUBMODULE_MODE) and not (git.top / name / ".git").exists():
            inside = (path for path in (git.top / name).rglob("*") if not path.is_dir())
            found += (str(path.relative_to(git.top)) for path in inside)
        elif folder := _IN_CACHE.match(name):
            vendored.add(folder[0])
    listed = ("ls-files", "-z", "--others", "--exclude-standard", "--", *sorted(vendored))
    return found + (git.names(*listed) if vendored else [])


def _stamp(path: Path) -> str:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return _GONE
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


@contextmanager
def making(git: Repo, notes: Notes) -> Iterator[None]:
    """What is written meanwhile is Hermit's own doing, unless it was the worker's before."""
    theirs = set(unsaved(git, notes))
    yield
    notes.made = {name: stamp for name, stamp in stamps(git).items() if name not in theirs}


def unsaved(git: Repo, notes: Notes) -> list[str]:
    return [name for name, stamp in stamps(git).items() if notes.made.get(name) != stamp]


def sort(git: Repo, notes: Notes, secrets: Redactor) -> Sorted:
    names = unsaved(git, notes)
    if not names:
        return Sorted([], {})
    visible = set(git.names("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    found = Sorted([], {})
    for name in names:
        if name not in visible:
            found.unfit[name] = "git ignores it, or it is in a submodule"
        elif name in notes.copied:
            found.unfit[name] = "it is a changed copy of a file that the project keeps out of git"
        elif reason := _unfit(git.top, name, secrets):
            found.unfit[name] = reason
        else:
            found.fit.append(name)
    return found


def _unfit(top: Path, name: str, secrets: Redactor) -> str | None:
    path = top / name
    if name.endswith("/"):
        return "it is a repository of its own"
    if nested.has_changes(path):
        return "it is a submodule, and has uncommitted changes of its own"
    if _stamp(path) == _GONE or not stat.S_ISREG(path.lstat().st_mode):
        return None
    if path.stat().st_size > MAX_BYTES:
        return "it is over the limit of 25 MB"
    try:
        return "it holds a secret" if secrets.finds_in(path.read_bytes()) else None
    except OSError as error:
        return error.strerror
