"""Lists a home's files at a commit, where it can by updating the listing of another commit."""

from collections.abc import Mapping
from typing import TypeVar

from hermit.store.git.git import Git, Version
from hermit.store.layout import HOT, is_cold
from hermit.store.scan.cache import Cache
from hermit.store.scan.scan import TOPS
from hermit.store.transaction.journal import Journal
from hermit.system.git_calls import GitFailed

Tree = dict[str, Version]
T = TypeVar("T")


class Trees:
    """A cache of the versions of a home's files at each commit that is in use."""

    def __init__(self, git: Git, cache: Cache) -> None:
        self._git, self._cache = git, cache
        self._known: dict[tuple[str, bool], Tree] = {}  # by commit, and whether it is cold
        self._changed_paths: set[str] | None = None
        self._left_out: frozenset[str] = frozenset()

    def leave_out(self, folders: frozenset[str]) -> None:
        """From now on, list no file that is directly in one of these folders."""
        if folders != self._left_out:
            self._left_out, self._known, self._changed_paths = folders, {}, None

    def at(self, commit: str | None, *, cold: bool) -> Tree:
        """Return the versions at a commit. `cold` includes the folders that only grow."""
        if commit is None:
            return {}
        if (commit, cold) not in self._known:
            self._known[commit, cold] = self._list(commit, cold)
        return self._known[commit, cold]

    def keep_only(self, *commits: str | None) -> None:
        """Drop from memory the listings of all other commits."""
        self._known = {key: tree for key, tree in self._known.items() if key[0] in commits}

    def note_commit(self, done: Journal) -> None:
        """Derive the listing of Hermit's own new commit from its journal, to save asking git."""
        if before := self._known.get((done.old or "", False)):
            changes = {path: v for path, v in done.versions.items() if not is_cold(path)}
            self._known[done.new, False] = self._changed(before, changes)

    def take_changed_paths(self) -> set[str] | None:
        """Return and reset the paths that changed since the last call, or `None` if unknown."""
        paths, self._changed_paths = self._changed_paths, set()
        return paths

    def _list(self, commit: str, cold: bool) -> Tree:
        key, tops = f"tree {cold}", TOPS if cold else HOT
        in_memory = ((at, tree) for (at, kind), tree in self._known.items() if kind == cold)
        known_at, known = next(in_memory, None) or self._stored(key)
        if known_at == commit:
            return known
        try:
            changes = self._git.changes(known_at, commit, tops) if known_at else None
        except GitFailed:
            changes = None  # that commit was pruned
        if changes is None:
            tree, self._changed_paths = self._without_left_out(self._git.tree(commit, tops)), None
        else:
            tree = self._changed(known, changes)
        self._cache.put(key, (commit, tree, self._left_out))
        return tree

    def _stored(self, key: str) -> tuple[str | None, Tree]:
        commit, tree, left_out = self._cache.get(key) or (None, {}, None)
        return (commit, tree) if left_out == self._left_out else (None, {})

    def _without_left_out(self, files: Mapping[str, T]) -> dict[str, T]:
        return {
            path: v for path, v in files.items() if path.rpartition("/")[0] not in self._left_out
        }

    def _changed(self, tree: Tree, changes: Mapping[str, Version | None]) -> Tree:
        tree = tree.copy()
        for path, version in self._without_left_out(changes).items():
            if version:
                tree[path] = version
            else:
                tree.pop(path, None)
        if self._changed_paths is not None:
            self._changed_paths.update(changes)
        return tree
