"""Finds what other clones have done to the cards since the last commit that Hermit reviewed.

To *judge* a pulled card is to decide whether it must wait for the operator's approval.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from hermit.model.board import Board
from hermit.model.cards.card import Card
from hermit.model.rules.permissions import was_ever_held
from hermit.store.git.git import Version
from hermit.store.git.pulled_commits import PulledCommits
from hermit.store.local.pulled_marks import UNJUDGED
from hermit.store.scan.files import File
from hermit.store.scan.index import Index, Snapshot
from hermit.store.scan.last_logs import paths_by_id


class PulledCard(NamedTuple):
    """What a pull did to one card."""

    known: Card | None  # as this clone had it before, if it did
    versions: list[Card]  # those that arrived


class PulledCards:
    """Tells, for each card of a snapshot, what arrived from other clones."""

    def __init__(
        self, index: Index, snapshot: Snapshot, board: Board, pulled_commits: PulledCommits
    ) -> None:
        self._index, self._snapshot, self._board = index, snapshot, board
        self._pulled_commits = pulled_commits
        self._unjudged = UNJUDGED.read(index.home)

    def to_judge_anyway(self) -> set[str]:
        """Return the ids of cards that must be judged though they match the baseline."""
        snapshot = self._snapshot
        # A clone that does not dispatch holds nothing, or every sync would conflict.
        deferred = set() if self._board.other_dispatcher else self._unjudged
        if snapshot.seen is None and paths_by_id(snapshot.committed):
            return deferred | self._foreign.keys()
        return deferred

    def of(
        self, ids: list[str], files: list[File], known: Card | None, *, by_git: bool
    ) -> PulledCard | None:
        """Return what pulls did to the card with these ids, or `None` if none needs judging."""
        snapshot = self._snapshot
        if self._unjudged.intersection(ids):
            return PulledCard(None, [])
        if not (by_git or snapshot.seen is None):
            return None
        versions = [version for id in ids for version in self._foreign.get(id, [])]
        was_held = by_git and known is not None and was_ever_held(known)
        if was_held and not versions and self._own.keys().isdisjoint(ids):
            # A reset has no commit of its own, and can bring back what arrived earlier.
            versions = [v for file in files if (v := snapshot.committed.get(file.path))]
        if not versions or (
            self._board.config.trusts_pulls and self._pulled_commits.are_trusted(files)
        ):
            return None
        paths = [path for id in ids for path in self._paths_at_start.get(id, [])]
        if not paths:
            known = None  # if it was here once, it was deleted, and any approval went with it
        elif snapshot.seen is None:
            at_start = (self._pulled_commits.tree_at_start[path] for path in paths)
            known = next(iter(self._cards(at_start)), None)
        return PulledCard(known, self._cards(versions))

    def _cards(self, versions: Iterable[Version]) -> list[Card]:
        zone = self._board.config.zone
        return list(filter(None, (self._index.read_past(Card, v, zone) for v in versions)))

    @cached_property
    def _paths_at_start(self) -> dict[str, list[str]]:
        return paths_by_id(self._pulled_commits.tree_at_start)

    @cached_property
    def _foreign(self) -> dict[str, set[Version]]:
        return _by_card(self._pulled_commits.written)

    @cached_property
    def _own(self) -> dict[str, set[Version]]:
        return _by_card(
            self._index.home.git.written_by(self._pulled_commits.commits.own, ["board"])
        )


def _by_card(written: dict[str, set[Version]]) -> dict[str, set[Version]]:
    found: dict[str, set[Version]] = defaultdict(set)
    for id, paths in paths_by_id(written).items():
        found[id].update(*(written[path] for path in paths))
    return {id: versions for id, versions in found.items() if versions}
