"""Merges cards in a sync: each ends up as one file, with the fields and logs of both sides."""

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
from hermit.store.layout import card_path, classify_path
from hermit.store.yaml.card_text import rewrite
from hermit.sync.merge.copies import CardCopy, CardMatch
from hermit.sync.merge.matching import match_cards
from hermit.sync.merge.sides import Side, Sides
from hermit.sync.merge.yaml_merge import merge_keys

_ITEM_BY_ITEM = ("parents", "tags")


def merge_cards(sides: Sides) -> set[str]:
    """Put the merged cards into `sides.result`, and return the paths that this has dealt with."""
    matches = match_cards(sides)
    copies = (copy for each in matches for copy in (each.base, each.ours, each.theirs) if copy)
    paths = {copy.path for copy in copies}
    sides.result |= dict.fromkeys(paths)
    names = [_new_names(matches, side) for side in ("base", "ours", "theirs")]
    for match in matches:
        _CardMerger(sides, match, names).merge()
    return paths | sides.result.keys()


def _new_names(matches: Sequence[CardMatch], side: str) -> dict[str, str]:
    """Map the ids that cards have on one side to their ids after the merge, where those differ."""
    copies = ((getattr(match, side), match.same_work_as or match) for match in matches)
    return {copy.id: match.id for copy, match in copies if copy and copy.id != match.id}


class _CardMerger:
    """Merges the versions of one card, and records in its log what it had to decide."""

    def __init__(self, sides: Sides, match: CardMatch, names: Sequence[Mapping[str, str]]) -> None:
        self._sides, self._match, self._names = sides, match, names
        self._now, self._zone = sides.state.now, sides.state.board.config.zone
        self._remarks: list[str] = []

    def merge(self) -> None:
        base, ours, theirs = self._match.base, self._match.ours, self._match.theirs
        if ours and theirs and ours.entry and theirs.entry:
            self._merge_both(ours, ours.entry, theirs, theirs.entry)
        elif ours and theirs:
            self._take_readable(ours, theirs)
        elif (only := ours or theirs) and not _is_same(only, base):
            if base:
                self._remarks.append("one clone deleted it while another changed it, so it is kept")
            self._take_one(only, hold=base is not None)

    def _take_readable(self, ours: CardCopy, theirs: CardCopy) -> None:
        """Keep one of two versions that cannot be merged, because at least one is unreadable."""
        base, sides = self._match.base, self._sides
        if _is_same(ours, base) or _is_same(theirs, base) or _is_same(ours, theirs):
            self._take_one(theirs if _is_same(ours, base) else ours)
            return
        kept, lost, side = (
            (theirs, ours, sides.ours) if theirs.entry else (ours, theirs, sides.theirs)
        )
        self._remark_on_lost_version(
            "one clone's version cannot be read, so it was not merged", side, lost
        )
        self._take_one(kept)

    def _take_one(self, copy: CardCopy, *, hold: bool = False) -> None:
        """Use one side's version. With `hold`, an open card goes to triage/."""
        if copy.entry is None:
            self._keep(copy, copy.path)
            return
        card, status, log = copy.entry.card, copy.entry.status, copy.entry.card.log
        if (deleted := self._match.deleted) and (base := self._match.base):
            log, status, _ = join(copy.entry, deleted, classify_path(base.path).status)
        parents = _renamed(card.parents, self._names[1 if copy is self._match.ours else 2])
        to = Status.TRIAGE if hold and status not in FINISHED else None
        data = self._sides.content(copy.version).data
        self._write(copy, [data], {"parents": parents}, log, status, to)

    def _merge_both(self, ours: CardCopy, own: Entry, theirs: CardCopy, other: Entry) -> None:
        base, sides = self._match.base, self._sides
        joined = join(own, other, classify_path(base.path).status if base else None)
        if joined.overruled:
            self._remarks.append(
                f"two clones moved it, and {joined.folder}/ wins over {joined.overruled}/"
            )
        if ours.id != theirs.id and base and base.id not in (ours.id, theirs.id):
            self._remarks.append(f"another clone had renamed it {theirs.id}")
        if base and base.id != self._match.id and base.entry and not base.entry.card.log:
            self._remarks.append(f"it was renamed from {base.id}")  # which no log may say yet

        mine, yours = (sides.content(copy.version).data for copy in (ours, theirs))
        old = sides.content(base.version).data if base else b""
        if mine == old or yours in (old, mine):
            choices = [yours if mine == old else mine]
        else:
            choices = [*self._merged_text(old, mine, yours, theirs), mine]
        fields = self._merged_lists(
            base.entry.card if base and base.entry else None, own.card, other.card
        )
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
                    self._remark_on_lost_version(cause, self._sides.theirs, other)
                return [data]
        self._remark_unmerged()
        return []

    def _merged_lists(self, base: Card | None, ours: Card, theirs: Card) -> dict[str, Any]:
        """Merge `parents` and `tags` item by item, applying both sides' additions and removals."""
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
        """Write the merged card, using the first text in `choices` that makes a readable card."""
        match = self._match
        if match.former_id:
            self._remarks.append(f"it was {match.former_id}, which another clone's card is too")
        if match.same_work_as:
            self._remarks.append(f"another clone added the same work, as {match.same_work_as.id}")
            to = Status.ARCHIVED
        for data in choices:
            whole_log = (*log, *self._merged_events(log, to))
            if self._try_write(like, data, fields, whole_log, to or status):
                self._note_in_commit()
                return
            self._remark_unmerged()
        self._keep(match.ours or like, (match.ours or like).path)

    def _try_write(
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
        path = like.path if classify_path(like.path).status is to else card_path("-", to, self._now)
        self._sides.put(self._with_final_id(path, like), data, like.version)
        return True

    def _keep(self, copy: CardCopy, path: str) -> None:
        self._sides.result[self._with_final_id(path, copy)] = copy.version
        self._note_in_commit()

    def _with_final_id(self, path: str, like: CardCopy) -> str:
        suffix = like.path[like.path.rindex(".") :]
        return f"{path.rpartition('/')[0]}/{self._match.id}{suffix}"

    def _merged_events(self, log: tuple[Event, ...], to: Status | None) -> list[Event]:
        """Return a `merged` event with the remarks for the card's log, if there are any."""
        match = self._match
        if not (self._remarks and log):
            return []
        is_new_name = tally_of(log).id != match.id
        remark = Event(
            at=self._now,
            event=EventType.MERGED,
            by=WATCHER,
            to=to,
            id=match.id if is_new_name else None,
            source=match.former_id if match.base is None else None,
            text=one_line("; ".join(self._remarks)),
        )
        return [remark]

    def _remark_unmerged(self) -> None:
        theirs = self._match.theirs
        if theirs and self._match.ours and not any("do not fit" in each for each in self._remarks):
            cause = "two clones' changes do not fit together, and the later sync's are kept"
            self._remark_on_lost_version(cause, self._sides.theirs, theirs)

    def _remark_on_lost_version(self, cause: str, side: Side, copy: CardCopy) -> None:
        self._remarks.append(f"{cause} (the other: {self._sides.show_command(side, copy.path)})")

    def _note_in_commit(self) -> None:
        if self._remarks:
            self._sides.note(self._match.id, "; ".join(self._remarks))


def _is_same(copy: CardCopy, other: CardCopy | None) -> bool:
    return other is not None and (copy.path, copy.version) == (other.path, other.version)


def _renamed(ids: tuple[str, ...], names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(names.get(id, id) for id in ids)
