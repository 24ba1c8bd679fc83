"""Tracks a worktree's uncommitted files: who made them, and which may be committed."""

import filecmp
import json
import mmap
import os
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from hermit.model.secrets.archives import secrets_within
from hermit.model.secrets.redaction import IF_NO_SECRET, Redactor, describe
from hermit.model.text import head
from hermit.projects.git import filters, nested_repositories
from hermit.projects.git.repo import Repo
from hermit.projects.worktrees import caches
from hermit.system.file_stamps import GONE, UNREAD, file_stamp
from hermit.system.folders import walk_files
from hermit.system.git_calls import GitFailed

MAX_BYTES = 25_000_000
_MOST_INSTALLED = 50
# This stands in the place of a cache's stamp.
_CACHE = "cache"


@dataclass
class WorktreeNotes:
    """Hermit's record of one worktree, which is kept in the worktree's git folder."""

    prepared: list[str | None] | None = None  # the inputs of the last `setup` that succeeded
    made: dict[str, str] = field(default_factory=dict)  # stamps of what Hermit's own steps wrote
    copied: list[str] = field(default_factory=list)  # the files that `copy` put there
    # While a reviewer or a check runs, the commit to return to if their supervisor is killed.
    return_to: str | None = None
    conflicts: list[str] = field(default_factory=list)  # files that Hermit's merges marked
    as_merged: dict[str, str] = field(default_factory=dict)  # stamps of the open conflict's files
    # Commits of work that has not passed its check. The next commit takes each one's place.
    drafts: list[str] = field(default_factory=list)
    installed: list[str] = field(default_factory=list)  # some paths that `setup` or `copy` made
    detour: str | None = None  # what the next worker must be told of how the last one left git

    @classmethod
    def read(cls, git_folder: Path) -> "WorktreeNotes | None":
        try:
            return cls(**json.loads((git_folder / "hermit.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def write(self, git_folder: Path) -> None:
        staged = git_folder / "hermit.json.new"
        staged.write_text(json.dumps(asdict(self)), encoding="ascii")
        staged.replace(git_folder / "hermit.json")


class SortedFiles(NamedTuple):
    """A worktree's unsaved files, by whether they may be committed."""

    fit: list[str]  # may be committed
    unfit: dict[str, str]  # may not be committed, each with the reason
    caches: list[str]  # not committed, since tools make them again, but not ignored by git
    secrets: dict[str, set[bytes]]  # the unfit files that hold secrets, with those secrets


def stamps(git: Repo) -> dict[str, str]:
    """Return each file that differs from the index, ignored ones too, with its stamp."""
    changed = git.names(
        "diff", "--name-only", "-z", "--no-renames", nested_repositories.SKIP_SUBMODULES
    )
    submodules = nested_repositories.submodules_of(git)
    found = {
        name: file_stamp(git.top / name)
        for name in (*changed, *nested_repositories.with_changes(git, submodules))
    }

    def name_of(path: str) -> str:
        return path[len(str(git.top)) + 1 :]

    def is_one_item(path: str) -> bool:
        """Note a cache or a repository as a whole."""
        if caches.is_cache(git, name_of(path)):
            found[name_of(path)] = _CACHE
        elif os.path.lexists(f"{path}/.git"):
            found[f"{name_of(path)}/"] = file_stamp(Path(path))
        else:
            return False
        return True

    def note_unread(folder: str, reason: str) -> None:
        found[name_of(folder)] = UNREAD + reason

    untracked = git.names("ls-files", "-z", "--others", "--directory")
    plain_folders = nested_repositories.not_checked_out(git, submodules)
    for name in (*untracked, *(f"{each}/" for each in plain_folders)):
        path = str(git.top / name)
        if is_one_item(path):
            continue
        if not name.endswith("/"):
            found[name] = file_stamp(Path(path))
            continue
        for file in walk_files(path, skip=lambda each: is_one_item(each.path), unread=note_unread):
            if (file.is_symlink() or file.is_file()) and file.name not in caches.FILES:
                found[name_of(file.path)] = file_stamp(Path(file.path))
    return found


@contextmanager
def making(git: Repo, notes: WorktreeNotes) -> Iterator[None]:
    """Record the files written during the block as Hermit's, so that they are not committed.

    A file that the worker had already changed stays the worker's.
    """
    theirs = set(unsaved(git, notes))
    yield
    notes.made = {name: stamp for name, stamp in stamps(git).items() if name not in theirs}


def record_installed(git: Repo, notes: WorktreeNotes, before: Collection[str]) -> None:
    """Note what `setup` has just made, and have git ignore the packages that it installed.

    `before` names the untracked files from before it ran. A `.venv` that the project does not
    ignore would otherwise be committed by the worker's `git add -A`.
    """
    new = (name for name, stamp in notes.made.items() if name not in before and stamp != GONE)
    names = {*filter(caches.is_worth_naming, new), *notes.installed}
    present = (name for name in names if os.path.lexists(git.top / name))
    notes.installed = sorted(present, key=lambda name: (name.count("/"), name))[:_MOST_INSTALLED]
    folders = {name for name in notes.installed if notes.made.get(name) == _CACHE}
    for name in folders - set(git.ignored(folders)):
        if not (git.top / name).is_symlink():
            with suppress(OSError), open(git.top / name / ".gitignore", "x") as file:
                file.write("*\n")


def is_still_installed(git: Repo, notes: WorktreeNotes) -> bool:
    """Return whether what `setup` made is still there. `git clean -x` removes it."""
    return all(os.path.lexists(git.top / name) for name in notes.installed)


def unsaved(git: Repo, notes: WorktreeNotes) -> list[str]:
    """Return the files that are in no commit, and that no tool would make again."""
    return [name for name, stamp in _not_made(git, notes).items() if stamp != _CACHE]


def ignored(git: Repo, notes: WorktreeNotes) -> dict[str, str]:
    """Return the stamps of the unsaved files that git ignores and does not track.

    A nested repository and a folder that cannot be read are left out, since they may hold work.
    """
    files = {
        name: stamp
        for name, stamp in _not_made(git, notes).items()
        if stamp != _CACHE and not stamp.startswith(UNREAD) and not name.endswith("/")
    }
    names = git.ignored(files) - set(git.names("ls-files", "-z") if files else ())
    return {name: files[name] for name in names}


def _not_made(git: Repo, notes: WorktreeNotes) -> dict[str, str]:
    return {name: stamp for name, stamp in stamps(git).items() if notes.made.get(name) != stamp}


def sort(git: Repo, notes: WorktreeNotes, secrets: Redactor) -> SortedFiles:
    """Decide which of a worktree's unsaved files may be committed."""
    found, files = SortedFiles([], {}, [], {}), _not_made(git, notes)
    if not files:
        return found
    ignored = git.ignored(name for name, stamp in files.items() if stamp == _CACHE)
    names = [name for name, stamp in files.items() if stamp != _CACHE]
    listed = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    visible = set(git.names(*listed) if names else ())
    for name, stamp in files.items():
        if stamp == _CACHE:
            if name not in ignored and caches.is_worth_naming(name):
                found.caches.append(name)
        elif stamp.startswith(UNREAD):
            found.unfit[name] = stamp.removeprefix(UNREAD)
        elif name not in visible:
            found.unfit[name] = "git ignores it, or it is in a submodule"
        elif name in notes.copied:
            found.unfit[name] = "it is a changed copy of a file that the project keeps out of git"
        elif reason := _unfit(git, name):
            found.unfit[name] = reason
        else:
            _sort_by_secrets(git, name, secrets, found)
    return found


def _unfit(git: Repo, name: str) -> str | None:
    path = git.top / name
    if name.endswith("/"):
        return "it is a repository of its own"
    if nested_repositories.has_changes(path):
        return "it is a submodule, and has uncommitted changes of its own"
    if file_stamp(path) == GONE or not stat.S_ISREG(path.lstat().st_mode):
        return None
    if path.stat().st_size > MAX_BYTES and not filters.is_in_lfs(git, name):
        return "it is over the limit of 25 MB"
    return None


def _sort_by_secrets(git: Repo, name: str, secrets: Redactor, files: SortedFiles) -> None:
    """Add a file that passes every other test to `files`, as unfit if it holds a secret."""
    path, reason = git.top / name, "it holds a secret"
    found = secrets.found_in(os.fsencode(name))
    try:
        if found and not git.names("ls-files", "-z", "--", name):
            reason = "its name holds a secret"
        elif path.is_symlink():
            found = secrets.found_in(os.fsencode(os.readlink(path)))
        else:
            found = new_secrets(git, name, secrets, ("HEAD", "MERGE_HEAD"))
    except OSError as error:
        files.unfit[name] = error.strerror or str(error)
        return
    if found:
        files.unfit[name], files.secrets[name] = reason, found
    else:
        files.fit.append(name)


def secrets_blocking_commit(
    git: Repo, notes: WorktreeNotes, secrets: Redactor, project: Path
) -> str | None:
    """Return a message about the work that a secret keeps off the branch, if there is any.

    The rest must not land without it. A mere copy of a file that the project keeps out of git is
    not a part of the work. `project` is the folder that has the originals.
    """
    held = sort(git, notes, secrets).secrets
    originals = [project / ".env", *(git.top / name for name in notes.copied)]

    def is_mere_copy(name: str) -> bool:
        same = (each.is_file() and filecmp.cmp(each, git.top / name, False) for each in originals)
        is_tracked = git.answer("rev-parse", "-q", "--verify", f"HEAD:{name}")
        return not is_tracked and (git.top / name).is_file() and any(same)

    findings = [
        f"{head(secrets.clean(name), 150)} holds {describe(secrets.variables_of(found))}"
        for name, found in sorted(held.items())
        if not is_mere_copy(name)
    ]
    if not findings:
        return None
    more = f" (and {len(findings) - 5} more)" if len(findings) > 5 else ""
    fix = "take the value out and read it from the environment, or delete the file"
    return f"{', '.join(findings[:5])}{more}, and cannot be committed; {fix}; {IF_NO_SECRET}"


def new_secrets(git: Repo, name: str, secrets: Redactor, commits: Iterable[str]) -> set[bytes]:
    """Return the secrets in a work tree's file that none of these commits has in that file."""
    found = secrets_in_file(git.top / name, secrets)
    for commit in commits if found else ():
        with suppress(GitFailed):  # the commit lacks the file
            found -= secrets_within(git.run("cat-file", "blob", f"{commit}:{name}"), secrets)
    return found


def secrets_in_file(path: Path, secrets: Redactor) -> set[bytes]:
    """Return the secrets that a file holds, whatever its size."""
    if not (path.is_file() and path.stat().st_size):
        return set()
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return secrets_within(content, secrets)
