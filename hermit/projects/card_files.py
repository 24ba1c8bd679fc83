"""Reads the files that a card works on, in a directory or in the commits that its worktree gets.

This needs no worktree, so a card can be found up to date before anything is made for it.
"""

import os
from collections.abc import Sequence
from functools import cached_property

from hermit.model.errors import Refusal
from hermit.projects.git.repo import Repo
from hermit.system import file_patterns
from hermit.system.file_patterns import HashCache

_MOST_BYTES_READ = 1_000_000


class DirectoryFiles:
    """The files of a directory. Without one, only absolute patterns match anything."""

    def __init__(self, directory: str | None) -> None:
        self._directory = directory

    def matching(self, pattern: str) -> list[str]:
        """Return the names of the files that one pattern matches."""
        if self._directory is None and not file_patterns.is_absolute(pattern):
            return []
        return file_patterns.files_in(self._directory or "/", pattern)

    def names(self, patterns: Sequence[str]) -> list[str]:
        """Return the names of the files that a list of patterns matches, sorted."""
        found = (name for each in file_patterns.included(patterns) for name in self.matching(each))
        return file_patterns.without_excluded(found, patterns)

    def hashes(self, names: Sequence[str], cache: HashCache) -> dict[str, str]:
        """Return a hash of each of these files."""
        return file_patterns.hashes_of(self._directory or "/", names, cache)

    def read(self, name: str) -> bytes | None:
        """Return a small file's contents, or None if the directory has no such file.

        A worker may have left a link to a file that it could not read itself, so none is followed
        out of the directory.
        """
        if self._directory is None:
            return None
        top = os.path.join(os.path.realpath(self._directory), "")
        location = os.path.realpath(os.path.join(top, name))
        if not (location.startswith(top) and os.path.isfile(location)):
            return None
        _require_small(name, os.path.getsize(location))
        with open(location, "rb") as file:
            return file.read()


class CommittedFiles(DirectoryFiles):
    """The files of a base commit, with the changes of some branches laid over them.

    Names are relative to `prefix`, the project's folder in the repository.
    """

    def __init__(self, repo: Repo, prefix: str, base: str, branches: Sequence[str] = ()) -> None:
        super().__init__(None)
        self._repo, self._prefix, self._base, self._branches = repo, prefix, base, branches

    @cached_property
    def _blobs(self) -> dict[str, str]:
        """Return each file's id in git. If two sides have changed a file, it has both ids."""
        repo = self._repo
        base = repo.commit(self._base) or repo.commit(f"origin/{self._base}")
        if base is None:
            raise Refusal(f"{repo.top} has no branch {self._base}")
        rows = (row.partition("\t") for row in repo.names("ls-tree", "-r", "-z", base))
        blobs = {path: facts.split()[2] for facts, _, path in rows}
        tips = list(filter(None, map(repo.commit, self._branches)))
        for tip in repo.text("merge-base", "--independent", *tips).split() if tips else ():
            raw = repo.names(
                "diff", "--raw", "-z", "--no-abbrev", "--no-renames", f"{base}...{tip}"
            )
            for facts, path in zip(raw[::2], raw[1::2], strict=True):
                _, _, old, new, change = facts.split()
                current = blobs.pop(path, old)
                if change != "D":
                    blobs[path] = new if current in (old, new) else f"{new}+{current}"
        return {os.path.relpath(f"/{path}", f"/{self._prefix}"): id for path, id in blobs.items()}

    def has_work_of(self, branch: str) -> bool:
        """Return whether merging a branch would leave these files as they are."""
        merged = CommittedFiles(self._repo, self._prefix, self._base, [*self._branches, branch])
        return self._repo.commit(branch) is not None and merged._blobs == self._blobs

    def matching(self, pattern: str) -> list[str]:
        if file_patterns.is_absolute(pattern):
            return super().matching(pattern)
        return file_patterns.among(self._blobs, pattern)

    def hashes(self, names: Sequence[str], cache: HashCache) -> dict[str, str]:
        committed = {name: self._blobs[name] for name in names if name in self._blobs}
        return committed | super().hashes([*filter(os.path.isabs, names)], cache)

    def read(self, name: str) -> bytes | None:
        if (blob := self._blobs.get(os.path.normpath(name), "").partition("+")[0]) == "":
            return None
        _require_small(name, int(self._repo.text("cat-file", "-s", blob)))
        return self._repo.run("cat-file", "blob", blob)


def _require_small(name: str, size: int) -> None:
    if size > _MOST_BYTES_READ:
        raise Refusal(f"{name} is over the limit of 1 MB")
