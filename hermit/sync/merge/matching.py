"""Pairs up the cards on the two sides of a merge, and decides each card's id afterwards."""

from collections import defaultdict
from dataclasses import replace

from hermit.model.cards.events import FINISHED
from hermit.model.cards.log_merge import is_same_card
from hermit.model.ids import new_card_id
from hermit.model.proposals.proposal import number_in
from hermit.sync.merge.copies import CardCopy, CardMatch, SideCards
from hermit.sync.merge.sides import Sides


def match_cards(sides: Sides) -> list[CardMatch]:
    """Return a match for each card that either side has changed, or none if theirs changed none."""
    base, ours, theirs = (SideCards(sides, each) for each in (sides.base, sides.ours, sides.theirs))
    if not theirs.changed:
        return []
    changed = ours.changed | theirs.changed
    sides.load(version for cards in (base, ours, theirs) for version in cards.versions(changed))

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
        is_same = id in own_new and _are_same_card(own_new[id], other)
        matches.append(CardMatch(id=id, ours=own_new.pop(id) if is_same else None, theirs=other))
    matches += [CardMatch(id=id, ours=own) for id, own in own_new.items()]

    _resolve_id_clashes(matches)
    _mark_repeated_work(matches)
    return matches


def _new(cards: SideCards, matched: set[str]) -> dict[str, CardCopy]:
    return {id: copy for id in sorted(cards.changed - matched) if (copy := cards.copy(id))}


def _are_same_card(ours: CardCopy, theirs: CardCopy) -> bool:
    """Return whether two cards that the two sides added under one id are really the same card."""
    if not (ours.entry and theirs.entry):
        return ours.version == theirs.version
    own, other = ours.entry.card, theirs.entry.card
    if replace(own, log=()) == replace(other, log=()):
        return True
    return bool(own.log and other.log) and is_same_card(own, other)


def _resolve_id_clashes(matches: list[CardMatch]) -> None:
    """Give a new id to all but one of the different cards that share an id.

    A card that has run keeps the id, since its branch and its artifacts are named after it.
    """
    by_id: dict[str, list[CardMatch]] = defaultdict(list)
    for match in matches:
        if match.ours or match.theirs:
            by_id[match.id].append(match)
    for id, clashing in by_id.items():
        for match in sorted(clashing, key=_precedence, reverse=True)[1:]:
            match.id, match.former_id = new_card_id(id), id


def _precedence(match: CardMatch) -> tuple[bool, bool]:
    """Rank a card in a clash: one that has run wins, and then the remote's.

    Ours gives way because no other clone knows of it yet.
    """
    return match.has_run, match.theirs is not None


def _mark_repeated_work(matches: list[CardMatch]) -> None:
    """Mark each new card that has not run, if the other side added a card for the same work."""
    by_key: dict[str, list[CardMatch]] = defaultdict(list)
    for match in matches:
        if match.base is None and (key := _deduplication_key(match)):
            by_key[key].append(match)
    for alike in by_key.values():
        first, *others = sorted(alike, key=_precedence, reverse=True)
        for match in others:
            is_from_the_other_side = (match.ours is None) != (first.ours is None)
            is_open = match.entries[0].status not in FINISHED and not match.has_run
            if is_from_the_other_side and is_open:
                match.same_work_as = first


def _deduplication_key(match: CardMatch) -> str | None:
    """Return what identifies a card's work: its `key`, or the proposal that it is for."""
    if not match.entries:
        return None
    card, created = match.entries[0].card, match.entries[0].tally.created
    source = (created and created.source) or ""
    is_for_proposal = source.startswith("PROP-") and number_in(source) is not None
    return card.key or (f"{source} {card.title}" if is_for_proposal else None)
