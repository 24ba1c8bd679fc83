"""Finds the log that Hermit last left a card with, even if it was renamed or deleted since."""

import re
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from functools import cached_property

from hermit.model.cards.card import Card
from hermit.model.cards.events import EventType
from hermit.model.cards.tally import tally_of
from hermit.store.layout import FileRole, classify_path
from hermit.store.scan.index import Index, Snapshot

_LOGGED_ID = re.compile(r"""[\s{,]id: ["']?([^\s,}"']+)""")


class LastLogs:
    """Looks up cards as Hermit last committed them, in a snapshot's baseline and in history."""

    def __init__(
        self,
        index: Index,
        snapshot: Snapshot,
        zone: tzinfo | None,
        changed: Mapping[str, list[str]],
        unchanged: Mapping[str, str],
    ) -> None:
        """Take the baseline's paths by card id: `changed` has lists, and `unchanged` one each."""
        self._index, self._snapshot, self._zone = index, snapshot, zone
        self._changed, self._unchanged = changed, unchanged

    def _paths_of(self, id: str) -> list[str]:
        return [self._unchanged[id]] if id in self._unchanged else self._changed.get(id, [])

    def last_left(self, id: str) -> Card | None:
        """Return the card as Hermit last left it, if its file was there then."""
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
        """Return the card as it last was under this id, which a reset or revert can bring back."""
        if self._paths_of(id):
            return self.last_left(id)
        index, seen = self._index, self._snapshot.seen
        if not seen or id not in self._removed:
            return None
        versions = index.history.card_versions(seen, id)
        return _latest_of(id, (index.read_past(Card, each, self._zone) for each in versions))

    def latest(self, id: str) -> Card | None:
        """Return the card that has had this id, under whichever id it had last."""
        renamed = (card for card in self._renamed if any(event.id == id for event in card.log))
        return _longest([self.last_named(id), *renamed])

    def id_in_text(self, id: str) -> str | None:
        """Return the id in the log of a committed file that cannot be parsed."""
        for path in self._paths_of(id):
            data = self._index.home.git.blob(self._snapshot.baseline[path])
            if ids := _LOGGED_ID.findall(data.decode(errors="replace")):
                return str(ids[-1])
        return None

    @cached_property
    def _removed(self) -> set[str]:
        """Return the ids of cards whose file was removed from a path in the reviewed history."""
        seen = self._snapshot.seen
        return set(paths_by_id(self._index.history.removed_paths(seen))) if seen else set()

    @cached_property
    def _renamed(self) -> list[Card]:
        seen = self._snapshot.seen
        ids = self._index.history.ids_with_event(seen, EventType.RENAMED) if seen else ()
        return list(filter(None, map(self.last_named, ids)))


def paths_by_id(paths: Iterable[str]) -> dict[str, list[str]]:
    """Group the paths of cards by id, and leave out all other paths."""
    found: dict[str, list[str]] = {}
    for path in paths:
        role, id, _ = classify_path(path)
        if role is FileRole.CARD:
            found.setdefault(id, []).append(path)
    return found


def lost_a_session(before: Card, after: Card) -> bool:
    """Return whether `after` lacks an event of a session that `before` has in its log."""

    def marks(card: Card) -> set[tuple[str, str]]:
        return {(event.event, event.session) for event in card.log if event.session}

    return not marks(before) <= marks(after)


def _latest_of(id: str, cards: Iterable[Card | None]) -> Card | None:
    return _longest(card for card in cards if card and tally_of(card.log).id == id)


def _longest(cards: Iterable[Card | None]) -> Card | None:
    """Return the card with the longest log, which is the latest, since a log only grows."""
    return max(filter(None, cards), key=lambda card: len(card.log), default=None)
