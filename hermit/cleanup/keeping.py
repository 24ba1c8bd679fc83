"""Marks things that no cleanup may remove, and takes such marks off (`hermit home.keep`)."""

import os
from collections.abc import Sequence

from hermit.actions.commands import require_operator
from hermit.model.cards.branches import slug_of
from hermit.model.errors import Refusal
from hermit.store.local import cleanup_state, outbox
from hermit.store.scan.home_state import HomeState


def keep(state: HomeState, cards: Sequence[str]) -> list[str]:
    """Keep what these cards have left, or else all that the open notice names. Return the names."""
    require_operator()
    announced = cleanup_state.stored(state.home).announced
    if cards:
        names = _names_of(state, cards)
    elif announced:
        names = sorted({os.path.basename(path) for path in announced.stamps})
    else:
        raise Refusal("nothing is about to be removed; name a card: hermit home.keep --card CARD")
    cleanup_state.mark_kept(state.home, names)
    if announced and not cards:
        outbox.remove(state.home, [announced.notice])
    return names


def release(state: HomeState, cards: Sequence[str]) -> list[str]:
    """Stop keeping what these cards have left, or else everything. Return the names."""
    require_operator()
    names = cleanup_state.kept_names(state.home)
    names &= set(_names_of(state, cards)) if cards else names
    cleanup_state.unmark_kept(state.home, names)
    return sorted(names)


def _names_of(state: HomeState, cards: Sequence[str]) -> list[str]:
    """Return the names of these cards' scratch folders, worktrees, branches and logs."""
    entries = map(state.entry, cards)
    return sorted({name for e in entries for name in (e.first_id, slug_of(e), *e.card.sessions)})
