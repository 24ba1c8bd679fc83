"""Leaves the archive's past months out of scans, so that their cost does not grow with the past.

A month's folder is *closed* once a scan has found every card in it as Hermit committed it. It stays
closed while the folder's stamp and git's tree for it stay the same. So a move, a new file, a
deletion, a save by renaming and a pull all open it at once. A save into the same file shows in
neither, and is found when that card is read, and by every full scan.
"""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from hermit.store.git.git import Version
from hermit.store.home import Home
from hermit.store.layout import ARCHIVE, FileRole, classify_path
from hermit.store.scan.cache import Cache
from hermit.store.scan.files import File
from hermit.store.scan.scan import TICK, Scanner, Stamp, stamp_of
from hermit.system.git_calls import GitFailed

WORTH_CLOSING = 200  # cards; a smaller folder is quicker to list than to look after
_FEW = 20  # up to this many cards are looked up one by one
_KEY = "closed months"


class ClosedMonth(NamedTuple):
    """What a month's folder was like when it was closed."""

    stamp: Stamp
    tree: str  # git's id for the folder
    cards: int


class ClosedCard(NamedTuple):
    """A card in a closed month, as it is on disk now and as it was committed."""

    file: File | None
    committed: File


class ClosedMonths:
    """The months that one snapshot leaves out, and the cards in them."""

    def __init__(self, months: Mapping[str, ClosedMonth], keeper: "MonthKeeper | None") -> None:
        self.months, self._keeper = months, keeper  # by folder
        self._paths: dict[str, str | None] = {}  # by id, for the ids that were asked for

    def __contains__(self, path: str) -> bool:
        return path.rpartition("/")[0] in self.months

    @property
    def card_count(self) -> int:
        return sum(each.cards for each in self.months.values())

    def _listings(self) -> Iterator[tuple[str, str]]:
        for folder, month in self.months.items():
            assert self._keeper
            yield folder, self._keeper.listing(month.tree)

    def ids(self, starting_with: Iterable[str] = ("",)) -> Iterator[str]:
        """Yield the id of every card, or of those that start in one of these ways."""
        for start in starting_with:
            pattern = re.compile(rf"\n({re.escape(start)}[^/\n]*)/")
            for _, listing in self._listings():
                yield from pattern.findall(listing)

    def marks(self) -> set[str]:
        """Return the `mark_of` each card's committed version."""
        lines = (line for _, text in self._listings() for line in text.split("\n")[1:-1])
        return {line.rpartition("/")[2] for line in lines}

    def paths_of(self, ids: Iterable[str]) -> dict[str, str]:
        """Return the paths of those of these cards that are in a closed month, by id."""
        wanted = set(ids) if self.months else set()
        unknown = wanted - self._paths.keys()
        found = {
            id: f"{folder}/{id}{suffix}"
            for folder, listing in (self._listings() if unknown else ())
            for id, suffix, _ in _lines_for(unknown, listing)
        }
        if len(unknown) <= _FEW:
            self._paths |= {id: found.get(id) for id in unknown}
        return found | {id: path for id in wanted if (path := self._paths.get(id))}

    def read(self, ids: Iterable[str]) -> dict[str, ClosedCard]:
        """Return those of these cards that are in a closed month, by id.

        If one has been saved since, its month is opened for the next scan.
        """
        by_folder: dict[str, dict[str, str]] = defaultdict(dict)
        for id, path in self.paths_of(ids).items():
            by_folder[path.rpartition("/")[0]][id] = path
        cards: dict[str, ClosedCard] = {}
        for folder, paths in by_folder.items():
            assert self._keeper
            cards |= self._keeper.read(folder, self.months[folder], paths)
        return cards


class MonthKeeper:
    """Closes and opens the months of one home's archive, and keeps that in the cache."""

    def __init__(self, home: Home, cache: Cache) -> None:
        self._home, self._cache = home, cache
        self._scanner = Scanner(home, cache)
        self._closed = ClosedMonths({}, self)
        self._open: dict[str, Stamp] = {}  # the past months that the latest scan covers
        self._too_small: set[tuple[str, Stamp]] = set()
        self._trees: dict[str, dict[str, str]] = {}  # by commit, then by folder

    def closed_at(self, commits: Collection[str | None], *, check_files: bool) -> ClosedMonths:
        """Return the months that are still closed, on disk and at each of these commits."""
        stamps, known = self._past_months(), self._cache.get(_KEY) or {}
        self._trees = {commit: self._trees[commit] for commit in commits if commit in self._trees}
        closed = {
            folder: month
            for folder, month in known.items()
            if stamps.get(folder) == month.stamp
            and all(self._trees_at(commit).get(folder) == month.tree for commit in commits)
            and not (check_files and self._has_saves(folder, month))
        }
        if closed != known:
            self._cache.put(_KEY, closed)
        if closed != self._closed.months:
            self._closed = ClosedMonths(closed, self)
        self._open = {folder: stamp for folder, stamp in stamps.items() if folder not in closed}
        return self._closed

    def close_unchanged(
        self, commit: str, unchanged: Collection[str], others: Collection[str]
    ) -> None:
        """Close the months in which the latest scan found only the paths of unchanged cards."""
        ready = {f: stamp for f, stamp in self._open.items() if (f, stamp) not in self._too_small}
        cards_in = Counter(path.rpartition("/")[0] for path in unchanged) if ready else {}
        for folder, stamp in ready.items():
            if any(path.startswith(f"{folder}/") for path in others):
                continue
            cards = cards_in.get(folder, 0)
            if cards < WORTH_CLOSING:
                self._too_small.add((folder, stamp))
            elif tree := self._trees_at(commit).get(folder):
                month = ClosedMonth(stamp, tree, cards)
                self._cache.put(_KEY, (self._cache.get(_KEY) or {}) | {folder: month})

    def listing(self, tree: str) -> str:
        """Return a month's cards as lines of `ID/SUFFIX/MARK`, with a line break before each.

        One text loads and is searched far faster than a dictionary.
        """
        listing: str | None = self._cache.get(key := f"month {tree}")
        if listing is None:
            listing = _listing_of(self._versions_in(tree))
            self._cache.put(key, listing)
        return listing

    def read(
        self, folder: str, month: ClosedMonth, paths: Mapping[str, str]
    ) -> dict[str, ClosedCard]:
        """Read the cards at `paths`, which are keyed by id, from a closed month."""
        listed = self._scanner.under([folder]).get if len(paths) > _FEW else self._scanner.read_file
        marks = {id: mark for id, _, mark in _lines_for(paths.keys(), self.listing(month.tree))}
        cards, committed = {}, dict[str, Version]()
        for id, path in paths.items():
            file = listed(path)
            if file and mark_of(file.version) == marks[id]:
                cards[id] = ClosedCard(file, file)
                continue
            committed = committed or self._versions_in(month.tree)
            cards[id] = ClosedCard(file, File.in_history(path, committed[path.rpartition("/")[2]]))
            known = self._cache.get(_KEY) or {}
            self._cache.put(_KEY, {name: each for name, each in known.items() if name != folder})
        self._scanner.fresh = {}
        return cards

    def _past_months(self) -> dict[str, Stamp]:
        """Return the stamps of the folders of earlier months, but for any too new to trust."""
        this_month, now, stamps = time.strftime("%Y-%m", time.gmtime()), time.time(), {}
        with suppress(OSError), os.scandir(self._home.root / ARCHIVE) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name != this_month:
                    status = entry.stat(follow_symlinks=False)
                    if now - status.st_ctime > TICK:
                        stamps[f"{ARCHIVE}/{entry.name}"] = stamp_of(status)
        return stamps

    def _has_saves(self, folder: str, month: ClosedMonth) -> bool:
        files = self._scanner.under([folder])
        self._scanner.fresh = {}
        on_disk = {path[len(folder) + 1 :]: file.version for path, file in files.items()}
        return _listing_of(on_disk) != self.listing(month.tree)

    def _trees_at(self, commit: str | None) -> dict[str, str]:
        """Return git's id for each month's folder at a commit, if there is such a commit."""
        if commit is None:
            return {}
        if commit not in self._trees:
            self._trees[commit] = {}
            with suppress(GitFailed):
                self._trees[commit] = self._home.git.folders_in(commit, ARCHIVE)
        return self._trees[commit]

    def _versions_in(self, tree: str) -> dict[str, Version]:
        """Return the versions of the cards in a month's tree, by their files' names."""
        files = self._home.git.files_in(tree).items()
        roles = ((name, v, classify_path(f"{ARCHIVE}/month/{name}").role) for name, v in files)
        return {name: version for name, version, role in roles if role is FileRole.CARD}


def mark_of(version: Version) -> str:
    """Return a short form of a version, which is enough to tell a file's versions apart."""
    return version[3:6] + version[-12:]


def _listing_of(versions: Mapping[str, Version]) -> str:
    names = ((*name.rpartition("."), version) for name, version in sorted(versions.items()))
    return "\n" + "".join(f"{id}/.{suffix}/{mark_of(v)}\n" for id, _, suffix, v in names)


def _lines_for(ids: Collection[str], listing: str) -> Iterator[list[str]]:
    """Yield the id, the suffix and the mark of each of these cards that a listing has."""
    if len(ids) > _FEW:
        lines = (line.split("/") for line in listing.split("\n")[1:-1])
        yield from (parts for parts in lines if parts[0] in ids)
        return
    for id in (each for each in ids if "/" not in each):
        if start := listing.find(f"\n{id}/") + 1:
            yield listing[start : listing.index("\n", start)].split("/")


NONE_CLOSED = ClosedMonths({}, None)
