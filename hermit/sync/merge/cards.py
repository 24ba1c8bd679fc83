"""Merging cards: one file for each, with both sides' fields and both sides' logs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import FINISHED, WATCHER, Event, EventType, Status
from hermit.model.cards.log_merge import join
from hermit.model.cards.tally import tally_of
from hermit.model.errors import Unreadable
from hermit.model.text import one_line
from hermit.store.layout import card_path, place_of
from hermit.store.yaml.card_text import rewrite
from hermit.sync.merge.copies import CardCopy, CardMatch
from hermit.sync.merge.matching import match_cards
from hermit.sync.merge.sides import Side, Sides
from hermit.sync.merge.yaml_merge import merge_keys

_ITEM_BY_ITEM = ("parents", "tags")


def merge_cards(sides: Sides) -> set[str]:
    """Returns the paths that it has dealt with."""
    matches = match_cards(sides)
    copies = (copy for each in matches for copy in (each.base, each.ours, each.theirs) if copy)
    paths = {copy.path for copy in copies}
    sides.result |= dict.fromkeys(paths)
    names = [_new_names(matches, side) for side in ("base", "ours", "theirs")]
    for match in matches:
        _Merger(sides, match, names).merge()
    return paths | sides.result.keys()


def _new_names(matches: Sequence[CardMatch], side: str) -> dict[str, str]:
    """From what one side calls a parent, to what it is called afterwards."""
    copies = ((getattr(match, side), match.repeats or match) for match in matches)
    return {copy.id: match.id for copy, match in copies if copy and copy.id != match.id}


class _Merger:
    def __init__(self, sides: Sides, match: CardMatch, names: Sequence[Mapping[str, str]]) -> None:
        self._sides, self._match, self._names = sides, match, names
        self._now, self._zone = sides.state.now, sides.state.board.config.zone
        self._said: list[str] = []

    def merge(self) -> None:
        base, ours, theirs = self._match.base, self._match.ours, self._match.theirs
        if ours and theirs and ours.entry and theirs.entry:
            self._of_both(ours, ours.entry, theirs, theirs.entry)
        elif ours and theirs:
            self._of_the_readable(ours, theirs)
        elif (only := ours or theirs) and not _is_as(only, base):
            if base:
                self._said.append("one clone deleted it while another changed it, so it is kept")
            self._of_one(only, hold=base is not None)

    def _of_the_readable(self, ours: CardCopy, theirs: CardCopy) -> None:
        base, sides = self._match.base, self._sides
        if _is_as(ours, base) or _is_as(theirs, base) or _is_as(ours, theirs):
            self._of_one(theirs if _is_as(ours, base) else ours)
            return
        kept, lost, side = (
            (theirs, ours, sides.ours) if theirs.entry else (ours, theirs, sides.theirs)
        )
        self._tell_of_other("one clone's version cannot be read, so it was not merged", side, lost)
        self._of_one(kept)

    def _of_one(self, copy: CardCopy, *, hold: bool = False) -> None:
        if copy.entry is None:
            self._keep(copy, copy.path)
            return
        card, status, log = copy.entry.card, copy.entry.status, copy.entry.card.log
        if (deleted := self._match.deleted) and (base := self._match.base):
            log, status, _ = join(copy.entry, deleted, place_of(base.path).status)
        parents = _renamed(card.parents, self._names[1 if copy is self._match.ours else 2])
        to = Status.TRIAGE if hold and status not in FINISHED else None
        data = self._sides.content(copy.version).data
        self._write(copy, [data], {"parents": parents}, log, status, to)

    def _of_both(self, ours: CardCopy, own: Entry, theirs: CardCopy, other: Entry) -> None:
        base, sides = self._match.base, self._sides
        joined = join(own, other, place_of(base.path).status if base else None)
        if joined.overruled:
            self._said.append(
                f"two clones moved it, and {joined.folder}/ wins over {joined.overruled}/"
            )
        if ours.id != theirs.id and base and base.id not in (ours.id, theirs.id):
            self._said.append(f"another clone had renamed it {theirs.id}")
        if base and base.id != self._match.id and base.entry and not base.entry.card.log:
            self._said.append(f"it was renamed from {base.id}")  # which no log may say yet

        mine, yours = (sides.content(copy.version).data for copy in (ours, theirs))
        old = sides.content(base.version).data if base else b""
        if mine == old or yours in (old, mine):
            choices = [yours if mine == old else mine]
        else:
            choices = [*self._merged_text(old, mine, yours, theirs), mine]
        fields = self._lists(base.entry.card if base and base.entry else None, own.card, other.card)
        in_place = theirs if other.status is joined.folder else ours
        self._write(in_place, choices, fields, joined.log, joined.folder)

    def _merged_text(self, base: bytes, ours: bytes, theirs: bytes, other: CardCopy) -> list[bytes]:
        for old in (base, b""):  # the base may be no YAML
            with suppress(Unreadable):
                data, conflicts = merge_keys(old, ours, theirs, ("log", *_ITEM_BY_ITEM))
                if conflicts:
                    cause = (
                        f"two clones changed {', '.join(conflicts)}, and the later sync's is kept"
                    )
                    self._tell_of_other(cause, self._sides.theirs, other)
                return [data]
        self._tell_unmerged()
        return []

    def _lists(self, base: Card | None, ours: Card, theirs: Card) -> dict[str, Any]:
        """What either side has added is added, and what either has removed is removed."""
        fields = {}
        for name in _ITEM_BY_ITEM:
            lists = [getattr(card, name) if card else () for card in (base, ours, theirs)]
            if name == "parents":
                lists = [_renamed(*each) for each in zip(lists, self._names, strict=True)]
            old, own, other = lists
            items = dict.fromkeys((*other, *own) if own == old else (*own, *other))
            kept = (each for each in items if each not in old or (each in own and each in other))
            fields[name] = tuple(kept)
        return fields

    def _write(
        self,
        like: CardCopy,
        choices: Sequence[bytes],
        fields: Mapping[str, Any],
        log: tuple[Event, ...],
        status: Status,
        to: Status | None = None,
    ) -> None:
        """The first of `choices` that makes a readable card."""
        match = self._match
        if match.lost_its_id:
            self._said.append(f"it was {match.lost_its_id}, which another clone's card is too")
        if match.repeats:
            self._said.append(f"another clone added the same work, as {match.repeats.id}")
            to = Status.ARCHIVED
        for data in choices:
            whole_log = (*log, *self._remark(log, to))
            if self._is_written(like, data, fields, whole_log, to or status):
                self._tell_history()
                return
            self._tell_unmerged()
        self._keep(match.ours or like, (match.ours or like).path)

    def _is_written(
        self,
        like: CardCopy,
        data: bytes,
        fields: Mapping[str, Any],
        log: tuple[Event, ...],
        to: Status,
    ) -> bool:
        card = like.entry.card if like.entry else None
        is_unchanged = card and data == self._sides.content(like.version).data
        if not (card and is_unchanged and replace(card, **fields, log=log) == card):
            try:
                data, _ = rewrite(data, fields, log, self._zone)
            except Unreadable:
                return False
        path = like.path if place_of(like.path).status is to else card_path("-", to, self._now)
        self._sides.put(self._named(path, like), data, like.version)
        return True

    def _keep(self, copy: CardCopy, path: str) -> None:
        self._sides.result[self._named(path, copy)] = copy.version
        self._tell_history()

    def _named(self, path: str, like: CardCopy) -> str:
        suffix = like.path[like.path.rindex(".") :]
        return f"{path.rpartition('/')[0]}/{self._match.id}{suffix}"

    def _remark(self, log: tuple[Event, ...], to: Status | None) -> list[Event]:
        match = self._match
        if not (self._said and log):
            return []
        is_new_name = tally_of(log).id != match.id
        remark = Event(
            at=self._now,
            event=EventType.MERGED,
            by=WATCHER,
            to=to,
            id=match.id if is_new_name else None,
            source=match.lost_its_id if match.base is None else None,
            text=one_line("; ".join(self._said)),
        )
        return [remark]

    def _tell_unmerged(self) -> None:
        theirs = self._match.theirs
        if theirs and self._match.ours and not any("do not fit" in each for each in self._said):
            cause = "two clones' changes do not fit together, and the later sync's are kept"
            self._tell_of_other(cause, self._sides.theirs, theirs)

    def _tell_of_other(self, cause: str, side: Side, copy: CardCopy) -> None:
        self._said.append(f"{cause} (the other: {self._sides.where_is(side, copy.path)})")

    def _tell_history(self) -> None:
        if self._said:
            self._sides.note(self._match.id, "; ".join(self._said))


def _is_as(copy: CardCopy, other: CardCopy | None) -> bool:
    return other is not None and (copy.path, copy.version) == (other.path, other.version)


def _renamed(ids: tuple[str, ...], names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(names.get(id, id) for id in ids)
