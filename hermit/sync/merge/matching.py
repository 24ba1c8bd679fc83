"""Which cards a sync has to look at, and what each is called afterwards."""

from collections import defaultdict
from dataclasses import replace

from hermit.model.cards.events import FINISHED
from hermit.model.cards.log_merge import is_same_card
from hermit.model.ids import new_card_id
from hermit.model.proposals.proposal import number_in
from hermit.sync.merge.copies import CardCopy, CardMatch, SideCards
from hermit.sync.merge.sides import Sides


def match_cards(sides: Sides) -> list[CardMatch]:
    """Every card that either side has changed, if theirs has changed any."""
    base, ours, theirs = (SideCards(sides, each) for each in (sides.base, sides.ours, sides.theirs))
    if not theirs.changed:
        return []
    changed = ours.changed | theirs.changed
    sides.load(version for shelf in (base, ours, theirs) for version in shelf.versions(changed))

    matches = []
    for old in filter(None, map(base.copy, sorted(changed))):
        own, other = ours.successor(old, base), theirs.successor(old, base)
        renamed = (each.id for each in (own, other) if each and each.id != old.id)
        match = CardMatch(id=next(renamed, old.id), base=old, ours=own, theirs=other)
        if old.entry and not (own and other) and (own or other or old) != old:
            match.deleted = (theirs if own else ours).before_deletion(old.entry)
        matches.append(match)
    own_new = _new(ours, {match.ours.id for match in matches if match.ours})
    other_new = _new(theirs, {match.theirs.id for match in matches if match.theirs})
    for id, other in other_new.items():
        is_one = id in own_new and _are_one(own_new[id], other)
        matches.append(CardMatch(id=id, ours=own_new.pop(id) if is_one else None, theirs=other))
    matches += [CardMatch(id=id, ours=own) for id, own in own_new.items()]

    _part_namesakes(matches)
    _find_repeats(matches)
    return matches


def _new(shelf: SideCards, matched: set[str]) -> dict[str, CardCopy]:
    return {id: copy for id in sorted(shelf.changed - matched) if (copy := shelf.copy(id))}


def _are_one(ours: CardCopy, theirs: CardCopy) -> bool:
    """Of two that each side has added under one name."""
    if not (ours.entry and theirs.entry):
        return ours.version == theirs.version
    own, other = ours.entry.card, theirs.entry.card
    if replace(own, log=()) == replace(other, log=()):
        return True
    return bool(own.log and other.log) and is_same_card(own, other)


def _part_namesakes(matches: list[CardMatch]) -> None:
    """One that has run keeps the id, since its branch and its artifacts are named after it."""
    by_id: dict[str, list[CardMatch]] = defaultdict(list)
    for match in matches:
        if match.ours or match.theirs:
            by_id[match.id].append(match)
    for id, namesakes in by_id.items():
        for match in sorted(namesakes, key=_has_first_call, reverse=True)[1:]:
            match.id, match.lost_its_id = new_card_id(id), id


def _has_first_call(match: CardMatch) -> tuple[bool, bool]:
    """Otherwise ours gives way, since no other clone knows of it yet."""
    return match.has_run, match.theirs is not None


def _find_repeats(matches: list[CardMatch]) -> None:
    by_purpose: dict[str, list[CardMatch]] = defaultdict(list)
    for match in matches:
        if match.base is None and (purpose := _purpose(match)):
            by_purpose[purpose].append(match)
    for alike in by_purpose.values():
        first, *others = sorted(alike, key=_has_first_call, reverse=True)
        for match in others:
            is_from_the_other_side = (match.ours is None) != (first.ours is None)
            is_open = match.entries[0].status not in FINISHED and not match.has_run
            if is_from_the_other_side and is_open:
                match.repeats = first


def _purpose(match: CardMatch) -> str | None:
    """What makes adding a card again add nothing: its `key`, or the proposal that it is for."""
    if not match.entries:
        return None
    card, created = match.entries[0].card, match.entries[0].tally.created
    source = (created and created.source) or ""
    is_for_proposal = source.startswith("PROP-") and number_in(source) is not None
    return card.key or (f"{source} {card.title}" if is_for_proposal else None)
