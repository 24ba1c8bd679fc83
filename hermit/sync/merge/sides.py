"""The three trees of a merge (the base, ours and theirs), and the result built from them."""

import os
import shlex
from collections.abc import Iterable
from typing import TypeVar

from hermit.model.cards.events import WATCHER, EventType
from hermit.model.errors import Problem
from hermit.model.fields.records import record
from hermit.store.git.commits import CommitNote
from hermit.store.git.git import Difference, Git, Version, read_differences
from hermit.store.layout import PROPOSALS
from hermit.store.scan.files import Content, File
from hermit.store.scan.home_state import HomeState
from hermit.sync.errors import SyncError, SyncErrorCause

R = TypeVar("R")
BY_HAND = "merge it yourself with `git pull`, then: hermit board.sync"


@record
class Side:
    """The home's files in one commit of a merge: the base, ours or theirs."""

    commit: str
    # Every card and proposal, and each path that either side has changed.
    files: dict[str, Version]
    changed: set[str]  # the paths that differ from the base


class Sides:
    """A merge in progress: the base, this clone's side, the remote's side, and the result.

    `result` holds only the paths that have been decided, with None for a removal. Every other path
    stays as it is in our tree.
    """

    def __init__(self, state: HomeState, base: str | None, theirs: str) -> None:
        self.state, self._index, git = state, state.index, state.home.git
        self._git, head = git, state.snapshot.head.commit
        assert head
        base = base or git.run("hash-object", "-t", "tree", "--stdin").decode().strip()
        own, other = _differences(git, base, head), _differences(git, base, theirs)
        if outside := [each.path for each in other if not each.path.startswith(git.prefix)]:
            cause = f"the remote has changed {outside[0]}, which is outside the home"
            raise SyncError(SyncErrorCause.CANNOT_MERGE, cause, BY_HAND)
        own, other = _inside(git, own), _inside(git, other)

        shared = state.snapshot.committed | git.tree(
            head, [PROPOSALS, *state.snapshot.closed.months]
        )
        old = _with(shared, ((each.path, each.old) for each in (*own, *other)))
        self.base = Side(commit=base, files=old, changed=set())
        self.ours, self.theirs = _side(head, old, own), _side(theirs, old, other)
        self.result: dict[str, Version | None] = {}
        self.notes: list[CommitNote] = []  # for the commit message, on what both sides changed
        self._contents: dict[Version, Content] = {}

    def load(self, versions: Iterable[Version | None]) -> None:
        """Read these versions of files into the cache, with a single git process."""
        wanted = set(filter(None, versions)) - self._contents.keys()
        for version, data in self._index.history.blobs(wanted).items() if wanted else ():
            self._contents[version] = Content.of(version, data)

    def content(self, version: Version) -> Content:
        self.load([version])
        return self._contents[version]

    def read(self, record: type[R], path: str, version: Version) -> R | None:
        """Parse a version of a file as a `record`, or return None if it is invalid."""
        if version in self._contents:
            self._index.scanner.fresh[version] = self._contents[version]
        zone = self.state.board.config.zone
        reading = self._index.read(record, File.in_history(path, version), zone)
        return None if isinstance(reading, Problem) else reading

    def ever_written(self, side: Side) -> dict[str, set[Version]]:
        """Return every version that each path of the board has had on a side since the base."""
        commits = self._index.history.commit_ids(side.commit, f"^{self.base.commit}")
        return self._git.written_by(commits, ["board"])

    def put(self, path: str, data: bytes, like: Version) -> None:
        """Make `data` the merged content of a path, with the file mode of the version `like`."""
        content = self.content(like)._replace(data=data)
        self.result[path] = version = content.version(self._git.hash_name)
        self._contents[version] = content

    def show_command(self, side: Side, path: str) -> str:
        """Return the git command that prints one side's version of a file."""
        return f"git show {side.commit[:10]}:{shlex.quote(self._git.prefix + path)}"

    def note(self, id: str, text: str) -> None:
        """Add a remark about a card or a file to the message of the merge commit."""
        self.notes.append(CommitNote(EventType.MERGED, id, WATCHER, text))

    @property
    def changes(self) -> dict[str, Version | None]:
        """Return how the result differs from our tree.

        Removals come first, since a folder may take the place of a file.
        """
        changed = (each for each in self.result.items() if each[1] != self.ours.files.get(each[0]))
        return dict(sorted(changed, key=lambda each: (each[1] is not None, each[0])))


def _side(commit: str, base: dict[str, Version], changes: list[Difference]) -> Side:
    files = _with(base, ((each.path, each.new) for each in changes))
    return Side(commit=commit, files=files, changed={each.path for each in changes})


def _with(
    files: dict[str, Version], changes: Iterable[tuple[str, Version | None]]
) -> dict[str, Version]:
    return {path: version for path, version in (files | dict(changes)).items() if version}


def _inside(git: Git, changes: list[Difference]) -> list[Difference]:
    inside = (each for each in changes if each.path.startswith(git.prefix))
    return [each._replace(path=each.path.removeprefix(git.prefix)) for each in inside]


def _differences(git: Git, old: str, new: str) -> list[Difference]:
    """Return the differences between two commits in the whole repository, not only the home."""
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    return read_differences(os.fsdecode(git.run("diff-tree", *options, old, new)).split("\0"))
