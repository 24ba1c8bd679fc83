"""What other clones have done to the cards since Hermit last looked."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from hermit.model.board import Board
from hermit.model.card import Card
from hermit.model.config import Config
from hermit.model.permissions import was_ever_held
from hermit.store.card_past import paths_by_id
from hermit.store.files import File
from hermit.store.git import Version
from hermit.store.home import Home
from hermit.store.index import Index, Snapshot
from hermit.store.layout import HOT, Role, place_of
from hermit.store.reflog import Commits, Reflog
from hermit.supervisor.durable import replace_synced

_UNJUDGED = "unjudged.json"


class Pulled(NamedTuple):
    """What a pull did to one card."""

    known: Card | None  # as this clone had it before, if it did
    versions: list[Card]  # those that arrived


class Pulls:
    def __init__(self, index: Index, snapshot: Snapshot, board: Board) -> None:
        self._index, self._snapshot, self._board = index, snapshot, board
        self._reflog = Reflog(index.home.git)
        # A clone that does not dispatch holds nothing, or every sync would conflict.
        self._judges = not board.other_dispatcher
        self._unjudged = unjudged(index.home) if self._judges else set()

    def hidden(self) -> set[str]:
        """The cards to be judged although they do not differ from the baseline."""
        snapshot = self._snapshot
        if self._judges and snapshot.seen is None and paths_by_id(snapshot.committed):
            return self._unjudged | self._foreign.keys()
        return self._unjudged

    def of(
        self, ids: list[str], files: list[File], known: Card | None, *, by_git: bool
    ) -> Pulled | None:
        """`None` if the card with these names has nothing from elsewhere that is in doubt."""
        snapshot = self._snapshot
        if self._unjudged.intersection(ids):
            return Pulled(None, [])
        if not self._judges or not (by_git or snapshot.seen is None):
            return None
        versions = [version for id in ids for version in self._foreign.get(id, [])]
        was_held = by_git and known is not None and was_ever_held(known)
        if was_held and not versions and self._own.keys().isdisjoint(ids):
            # A reset has no commit of its own, and can bring back what arrived earlier.
            versions = [v for file in files if (v := snapshot.committed.get(file.path))]
        if not versions or self._is_trusted(files):
            return None
        paths = [path for id in ids for path in self._paths_at_start.get(id, [])]
        if not paths:
            known = None  # if it was here once, it was deleted, and any approval went with it
        elif snapshot.seen is None:
            known = next(iter(self._cards(self._tree_at_start[path] for path in paths)), None)
        return Pulled(known, self._cards(versions))

    def _cards(self, versions: Iterable[Version]) -> list[Card]:
        zone = self._board.config.zone
        return list(filter(None, (self._index.read_past(Card, v, zone) for v in versions)))

    def _is_trusted(self, files: list[File]) -> bool:
        """Whether `sync.trust` is in force, and was so before these files arrived."""
        if not _trusts(self._board.config):
            return False
        if self._trusted_at_start:
            return True
        if any(place_of(path).role is Role.CONFIG for path in self._foreign_paths):
            return False
        # The operator has set it since Hermit last looked.
        configs = (self._snapshot.files[path] for path in _config_paths(self._snapshot.files))
        saved_at = max((config.saved_at for config in configs), default=float("inf"))
        return bool(files) and saved_at < max(file.placed_at for file in files)

    @cached_property
    def _trusted_at_start(self) -> bool:
        tree = self._tree_at_start
        configs = [self._index.read_past(Config, tree[path], None) for path in _config_paths(tree)]
        return bool(configs) and all(map(_trusts, configs))

    @cached_property
    def _start(self) -> str | None:
        """The last commit that needs no judging. A new clone trusts what it was cloned with."""
        return self._snapshot.seen or self._reflog.cloned_at()

    @cached_property
    def _tree_at_start(self) -> dict[str, Version]:
        if self._snapshot.seen:
            return self._snapshot.baseline
        return self._index.home.git.tree(self._start, HOT) if self._start else {}

    @cached_property
    def _paths_at_start(self) -> dict[str, list[str]]:
        return paths_by_id(self._tree_at_start)

    @cached_property
    def _commits(self) -> Commits:
        head = self._snapshot.head.commit
        return self._reflog.sort(self._start, head) if head else Commits([], [])

    @cached_property
    def _foreign_paths(self) -> dict[str, set[Version]]:
        return self._index.home.git.written_by(self._commits.foreign, HOT)

    @cached_property
    def _foreign(self) -> dict[str, set[Version]]:
        return _by_card(self._foreign_paths)

    @cached_property
    def _own(self) -> dict[str, set[Version]]:
        return _by_card(self._index.home.git.written_by(self._commits.own, ["board"]))


def _trusts(config: Config | None) -> bool:
    return bool(config and config.sync and config.sync.trust)


def _config_paths(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if place_of(path).role is Role.CONFIG]


def _by_card(written: dict[str, set[Version]]) -> dict[str, set[Version]]:
    found: dict[str, set[Version]] = defaultdict(set)
    for id, paths in paths_by_id(written).items():
        found[id].update(*(written[path] for path in paths))
    return dict(found)


def unjudged(home: Home) -> set[str]:
    """The cards that a pull left unreadable. They are judged once they can be read."""
    try:
        return set(json.loads((home.private / _UNJUDGED).read_bytes()))
    except FileNotFoundError:
        return set()


def set_unjudged(home: Home, ids: Iterable[str], *, to: bool) -> None:
    """Call it under the home's lock."""
    before = unjudged(home)
    after = before.union(ids) if to else before.difference(ids)
    if after != before:
        replace_synced(home.private / _UNJUDGED, json.dumps(sorted(after)).encode())
