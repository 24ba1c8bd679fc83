"""Finds what other clones committed since Hermit's last review, and whether that is trusted."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from hermit.model.errors import Problem
from hermit.model.settings.config import Config
from hermit.store.git.git import Version
from hermit.store.git.reflog import CommitsByOrigin, Reflog
from hermit.store.home import Home
from hermit.store.layout import HOT, FileRole, classify_path
from hermit.store.scan.files import File
from hermit.store.scan.index import Index, Snapshot
from hermit.system.atomic_writes import replace_synced

_LEDGER = "unapproved.json"


def ledger(home: Home) -> dict[str, Version]:
    """Return the paths of unapproved pulled files, each with the version in force, or ""."""
    try:
        return dict(json.loads((home.private / _LEDGER).read_bytes()))
    except FileNotFoundError:
        return {}


def save_ledger(home: Home, entries: Mapping[str, Version]) -> None:
    """Save the unapproved pulled files that `ledger` returns. Call it under the home's lock."""
    replace_synced(home.private / _LEDGER, json.dumps(entries).encode())


class PulledCommits:
    """The commits from other clones in a snapshot that Hermit has not reviewed yet."""

    def __init__(self, index: Index, snapshot: Snapshot) -> None:
        self._index, self._snapshot, self._git = index, snapshot, index.home.git
        self._reflog = Reflog(self._git)
        self.ledger = ledger(index.home)

    @cached_property
    def start(self) -> str | None:
        """Return the last commit that needs no review. A new clone trusts what it began with."""
        return self._snapshot.seen or self._reflog.cloned_at()

    @cached_property
    def tree_at_start(self) -> dict[str, Version]:
        """Return the versions of the home's files at `start`."""
        if self._snapshot.seen:
            return self._snapshot.baseline
        return self._git.tree(self.start, HOT) if self.start else {}

    @cached_property
    def commits(self) -> CommitsByOrigin:
        """Return the commits after `start`, split into this clone's and other clones'."""
        head = self._snapshot.head.commit
        return self._reflog.sort(self.start, head) if head else CommitsByOrigin([], [])

    @cached_property
    def written(self) -> dict[str, set[Version]]:
        """Return the versions that other clones wrote at each path. A removal adds none."""
        return self._git.written_by(self.commits.foreign, ["board", "state"])

    def are_trusted(self, files: Sequence[File]) -> bool:
        """Return whether `sync.trust` was in force here before these files arrived."""
        if self._has_foreign_config:
            return self._trusted_at_start
        saved = self._saved_configs
        readings = [self._index.read(Config, file, None) for file in saved]
        configs = [each for each in readings if not isinstance(each, Problem)]
        if len(configs) < len(readings):
            return self._trusted_at_start
        if not _all_trust(configs):
            return False
        # The operator may have set it since Hermit's last scan.
        saved_at = max(file.saved_at for file in saved)
        return self._trusted_at_start or any(saved_at < file.placed_at for file in files)

    @cached_property
    def _has_foreign_config(self) -> bool:
        return bool(_config_paths([*self.written, *self.ledger]))

    @cached_property
    def _saved_configs(self) -> list[File]:
        return [self._snapshot.files[path] for path in _config_paths(self._snapshot.files)]

    @cached_property
    def _trusted_at_start(self) -> bool:
        tree = self.tree_at_start | self.ledger
        versions = filter(None, (tree[path] for path in _config_paths(tree)))
        return _all_trust([self._index.read_past(Config, each, None) for each in versions])


def _all_trust(configs: Sequence[Config | None]) -> bool:
    return bool(configs) and all(config and config.trusts_pulls for config in configs)


def _config_paths(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if classify_path(path).role is FileRole.CONFIG]
