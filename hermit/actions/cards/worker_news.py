"""Telling a running card's agent what has changed."""

from dataclasses import replace
from functools import partial

from hermit.model.cards.card import Card, Entry
from hermit.model.text import head
from hermit.store.transaction.draft import Draft
from hermit.supervisor.run_folder import WorkerNews
from hermit.workers.briefs.brief import card_text, quoted


def tell_of_edit(draft: Draft, entry: Entry) -> None:
    _tell(draft, entry, f"The operator edited your card. It now reads:\n\n{card_text(entry)}")


def tell_of_comment(draft: Draft, entry: Entry, by: str, text: str) -> None:
    _tell(draft, entry, f"{by} commented on your card:\n{quoted(text)}")


def tell_of_pull(draft: Draft, entry: Entry, known: Card, pulled: Card) -> None:
    if replace(pulled, log=()) != replace(known, log=()):
        tell_of_edit(draft, entry)
    for comment in pulled.comments:
        if comment not in known.log:
            tell_of_comment(draft, entry, comment.by, comment.text or "")


def tell_of_attachment(draft: Draft, entry: Entry, by: str, path: str) -> None:
    _tell(draft, entry, f"{by} attached a file to your card: {draft.home.root}/{path}")


def _tell(draft: Draft, entry: Entry, text: str) -> None:
    if entry.session:
        news = WorkerNews(head(draft.state.secrets.clean(text), 8000), entry.card.orders_digest)
        draft.afterwards.append(partial(draft.home.runs.of(entry.session).tell, news))
