"""Runs the git plumbing that every command needs, without GitPython, which is slow to import."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.system.git_calls import GitFailed, run_git

# A file's mode and blob, as git lists them: "100644 3b18e5…".
Version = str
_SUBMODULE, _ABSENT = "160000", "000000"
_ON_BRANCH = re.compile(rb"ref: (refs/heads/\S+)\n")
_AT_COMMIT = re.compile(rb"([0-9a-f]{40}|[0-9a-f]{64})\n")


class NotARepository(Refusal):
    """A folder is not inside a git repository."""


class Head(NamedTuple):
    """The commit and the branch that git's HEAD is at."""

    commit: str | None  # None before the first commit
    branch: str | None  # a full ref, or None when detached


class Difference(NamedTuple):
    """What one commit did to one path. `None` stands for no file."""

    path: str
    old: Version | None
    new: Version | None


def read_differences(words: Sequence[str]) -> list[Difference]:
    """Parse git's raw diff format, which has been split at its NULs.

    A merge has a column for each parent, and the first parent's is used.
    """
    found = []
    for about, path in zip(words[::2], words[1::2], strict=False):
        *columns, _ = about.lstrip(":").split()
        modes, blobs = columns[: len(columns) // 2], columns[len(columns) // 2 :]
        old, new = (None if modes[at] == _ABSENT else f"{modes[at]} {blobs[at]}" for at in (0, -1))
        found.append(Difference(path, old, new))
    return found


def settings_in_environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that give one git command these settings."""
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (name, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def escape_glob(name: str) -> str:
    """Escape a name so that it matches only itself in a git glob."""
    return re.sub(r"([*?[\\])", r"\\\1", name)


@record
class Git:
    """The git repository that holds a home. Paths are relative to the home."""

    directory: Path  # the git directory, usually `.git`
    common: Path  # holds the refs; differs from `directory` in a linked worktree
    top: Path  # the root of the work tree
    prefix: str  # the home's folder in the work tree: "" or "sub/"
    hash_name: str

    @classmethod
    def discover(cls, root: Path) -> "Git":
        """Find the repository that a folder is in, or raise `NotARepository`."""
        questions = ("--absolute-git-dir", "--git-common-dir", "--show-toplevel", "--show-prefix")
        try:
            answer = run_git(root, "rev-parse", *questions, "--show-object-format")
        except GitFailed as error:
            if "refstorage" in str(error):
                cause = f"{root} is in a reftable repository, which the git on the PATH cannot read"
                raise GitFailed(f"{cause}; put git 2.45 or later first on the PATH") from None
            if "not a git repository" not in str(error):
                raise
            raise NotARepository(
                f"{root} is not in a git repository; run `git init` there"
            ) from None
        directory, common, top, prefix, hash_name = os.fsdecode(answer).split("\n")[:5]
        return cls(
            directory=Path(directory),
            common=(root / common).resolve(),
            top=Path(top),
            prefix=prefix,
            hash_name=hash_name,
        )

    def run(
        self,
        *arguments: str,
        data: bytes = b"",
        env: Mapping[str, str] | None = None,
        holding: tuple[int, ...] = (),
    ) -> bytes:
        """Run git at the top of the work tree, and return its output.

        `data` is its input, and `holding` has the descriptors of locks that git inherits.
        """
        return run_git(self.top, *arguments, data=data, env=env, holding=holding)

    def reftable_stacks(self) -> list[Path]:
        """Return the folders that hold the refs as tables. There are none if refs are files."""
        folders = dict.fromkeys((self.common / "reftable", self.directory / "reftable"))
        return [folder for folder in folders if folder.is_dir()]

    def _table_lists(self) -> tuple[bytes, ...]:
        """Return the lists of a reftable repository's tables, which change whenever a ref does."""
        lists = []
        for folder in self.reftable_stacks():
            with suppress(FileNotFoundError):  # git takes that for an empty stack
                lists.append((folder / "tables.list").read_bytes())
        return tuple(lists)

    def root_refs(self) -> frozenset[str]:
        """Return the refs such as CHERRY_PICK_HEAD that are in a reftable, and so are not files."""
        lists = self._table_lists()
        return _root_refs_at(self, lists) if lists else frozenset()

    def head(self) -> Head:
        """Return where HEAD is, without starting a process where that is possible."""
        if head := self._plain_head():
            return head
        lists = self._table_lists()
        return _head_at(self, lists) if lists else self._ask_for_head()

    def _ask_for_head(self) -> Head:
        try:
            commit, name, *_ = self._words(
                "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"
            )
        except GitFailed:
            return Head(None, self._words("symbolic-ref", "HEAD")[0])
        return Head(commit, None if name == "HEAD" else name)

    def _plain_head(self) -> Head | None:
        """Read HEAD from its file and its branch's file, or return `None` if they do not tell.

        Every scan asks for HEAD, so this saves a process each time. A branch's own file overrides
        packed-refs, and git replaces both files whole.
        """
        with suppress(OSError):
            if on := _ON_BRANCH.fullmatch((self.directory / "HEAD").read_bytes()):
                branch = os.fsdecode(on[1])
                file = self.common / branch
                if not file.is_symlink() and (at := _AT_COMMIT.fullmatch(file.read_bytes())):
                    return Head(at[1].decode(), branch)
        return None

    def resolve(self, name: str) -> str | None:
        """Return the id of the commit that a name stands for, or `None` if there is none."""
        try:
            return self._words("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")[0]
        except GitFailed:
            return None

    def _words(self, *arguments: str) -> list[str]:
        return os.fsdecode(self.run(*arguments)).split("\n")

    def tree(self, commit: str, paths: Iterable[str]) -> dict[str, Version]:
        """Return the versions that a commit has of the home's files at or under `paths`."""
        listed = self._list_tree("-r", commit, "--", *(self.prefix + each for each in paths))
        return {path[len(self.prefix) :]: version for path, version in listed}

    def files_in(self, tree: str) -> dict[str, Version]:
        """Return the versions of what is directly in one of git's trees, by name."""
        return dict(self._list_tree(tree))

    def folders_in(self, commit: str, folder: str) -> dict[str, str]:
        """Return the id of the tree of each subfolder that a folder has at a commit, by path."""
        listed = self._list_tree("-d", commit, "--", f"{self.prefix}{folder}/")
        return {path[len(self.prefix) :]: version.split()[-1] for path, version in listed}

    def _list_tree(self, *arguments: str) -> Iterator[tuple[str, Version]]:
        for line in os.fsdecode(self.run("ls-tree", "-z", *arguments)).split("\0")[:-1]:
            about, _, path = line.partition("\t")
            yield path, about.replace(" blob ", " ").replace(" commit ", " ")

    def changes(self, old: str, new: str, paths: Iterable[str]) -> dict[str, Version | None]:
        """Return the new version of each file that differs between two commits, or `None`.

        `None` stands for a removal. Only the files at or under `paths` are compared.
        """
        within = (self.prefix + path for path in paths)
        listing = self.run("diff-tree", "-r", "-z", "--no-renames", old, new, "--", *within)
        differences = read_differences(os.fsdecode(listing).split("\0"))
        return {each.path[len(self.prefix) :]: each.new for each in differences}

    def written_by(self, commits: list[str], paths: Iterable[str]) -> dict[str, set[Version]]:
        """Return the versions that these commits wrote at or under `paths`, by path.

        A merge is compared with each parent. A path that the commits only removed has no versions.
        """
        if not commits:
            return {}
        options = ("--stdin", "-r", "-z", "-m", "--root", "--no-commit-id", "--no-renames")
        names = "".join(commit + "\n" for commit in commits).encode()
        listing = self.run(
            "diff-tree", *options, "--", *(self.prefix + p for p in paths), data=names
        )
        written: dict[str, set[Version]] = {}
        for path, _, new in read_differences(os.fsdecode(listing).split("\0")):
            versions = written.setdefault(path[len(self.prefix) :], set())
            if new and not new.startswith(_SUBMODULE):
                versions.add(new)
        return written

    def is_ancestor(self, commit: str, of: str) -> bool:
        """Return whether `commit` is in the history of `of`."""
        try:
            self.run("merge-base", "--is-ancestor", commit, of)
        except GitFailed:
            return False
        return True

    def blob(self, version: Version) -> bytes:
        """Return the bytes of a version of a file."""
        return self.run("cat-file", "blob", version.split()[-1])


# An answer about a reftable holds for as long as its lists are the same, so that an idle watcher
# starts no process.
@lru_cache(maxsize=1)
def _head_at(git: Git, table_lists: tuple[bytes, ...]) -> Head:
    return git._ask_for_head()


@lru_cache(maxsize=1)
def _root_refs_at(git: Git, table_lists: tuple[bytes, ...]) -> frozenset[str]:
    listed = git.run("for-each-ref", "--include-root-refs", "--format=%(refname)", "*_HEAD")
    return frozenset(os.fsdecode(listed).split())
