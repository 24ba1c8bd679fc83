"""Keeps the comments on a pulled card, although this clone's log replaces the pulled one."""

from dataclasses import replace

from hermit.actions.cards import worker_news
from hermit.model.cards.card import Card
from hermit.store.scan.card_changes import CardChange
from hermit.store.transaction.draft import Draft


def copy_to_log(draft: Draft, change: CardChange) -> None:
    """Add to a card's log the comments that only its pulled version has."""
    state = draft.state
    entry = draft.board.cards.get(change.id)
    if not (change.from_git and change.before and entry) or change.id in draft.board.broken_cards:
        return
    for file in filter(None, (change.file, *change.twins)):
        if state.snapshot.committed.get(file.path) != file.version:
            continue
        pulled = state.index.read_past(Card, file.version, draft.board.config.zone)
        for comment in pulled.comments if pulled else ():
            if not any((c.at, c.text) == (comment.at, comment.text) for c in entry.card.comments):
                # Not as a reply: it answered the card as that clone had it.
                entry = draft.log(entry, replace(comment, reply=False))
                worker_news.report_comment(draft, entry, comment.by, comment.text or "")
    draft.seal()
