"""The log that Hermit last left a card with, also if it has since been renamed or deleted."""

import re
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from functools import cached_property

from hermit.model.cards.card import Card
from hermit.model.cards.events import EventType
from hermit.model.cards.tally import tally_of
from hermit.store.layout import FileRole, place_of
from hermit.store.scan.index import Index, Snapshot

_LOGGED_ID = re.compile(r"""[\s{,]id: ["']?([^\s,}"']+)""")


class LastLogs:
    def __init__(
        self,
        index: Index,
        snapshot: Snapshot,
        zone: tzinfo | None,
        stirred: Mapping[str, list[str]],
        resting: Mapping[str, str],
    ) -> None:
        """The last two have the cards' paths in the snapshot's baseline, by id."""
        self._index, self._snapshot, self._zone = index, snapshot, zone
        self._stirred, self._resting = stirred, resting

    def _paths_of(self, id: str) -> list[str]:
        return [self._resting[id]] if id in self._resting else self._stirred.get(id, [])

    def last_left(self, id: str) -> Card | None:
        """The card as Hermit last left it, if its file was there then."""
        index, snapshot, cards = self._index, self._snapshot, []
        for path in self._paths_of(id):
            version = snapshot.baseline[path]
            if card := index.read_past(Card, version, self._zone):
                cards.append(card)
                if version not in index.unwritable():
                    continue
            if commit := snapshot.seen or snapshot.head.commit:
                earlier = index.earlier_versions(commit, path, version)
                cards += filter(None, (index.read_past(Card, v, self._zone) for v in earlier))
        return _latest_of(id, cards)

    def last_named(self, id: str) -> Card | None:
        """The card as it last was under this name, which a reset or a revert can bring back."""
        if self._paths_of(id):
            return self.last_left(id)
        index, seen = self._index, self._snapshot.seen
        if not seen or id not in self._removed:
            return None
        versions = index.history.card_versions(seen, id)
        return _latest_of(id, (index.read_past(Card, each, self._zone) for each in versions))

    def latest(self, id: str) -> Card | None:
        """The card that has had this name, under whichever name it had last."""
        renamed = (card for card in self._renamed if any(event.id == id for event in card.log))
        return _longest([self.last_named(id), *renamed])

    def id_in_text(self, id: str) -> str | None:
        """The name that the log gives in a committed file which cannot be read."""
        for path in self._paths_of(id):
            data = self._index.home.git.blob(self._snapshot.baseline[path])
            if ids := _LOGGED_ID.findall(data.decode(errors="replace")):
                return str(ids[-1])
        return None

    @cached_property
    def _removed(self) -> set[str]:
        """The ids that a file has left, in the history that Hermit has reviewed."""
        seen = self._snapshot.seen
        return set(paths_by_id(self._index.history.removed_paths(seen))) if seen else set()

    @cached_property
    def _renamed(self) -> list[Card]:
        seen = self._snapshot.seen
        ids = self._index.history.ids_with_event(seen, EventType.RENAMED) if seen else ()
        return list(filter(None, map(self.last_named, ids)))


def paths_by_id(paths: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in paths:
        role, id, _ = place_of(path)
        if role is FileRole.CARD:
            found.setdefault(id, []).append(path)
    return found


def lost_a_session(before: Card, after: Card) -> bool:
    def marks(card: Card) -> set[tuple[str, str]]:
        return {(event.event, event.session) for event in card.log if event.session}

    return not marks(before) <= marks(after)


def _latest_of(id: str, cards: Iterable[Card | None]) -> Card | None:
    return _longest(card for card in cards if card and tally_of(card.log).id == id)


def _longest(cards: Iterable[Card | None]) -> Card | None:
    """A log only grows, so the longest is the latest."""
    return max(filter(None, cards), key=lambda card: len(card.log), default=None)
