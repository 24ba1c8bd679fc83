"""Tells the worker of a running card about edits, comments and attachments to that card."""

from dataclasses import replace
from functools import partial

from hermit.model.cards.card import Card, Entry
from hermit.model.text import head, quoted
from hermit.store.transaction.draft import Draft
from hermit.supervisor.run_folder import WorkerNews
from hermit.workers.briefs.card_content import card_text


def report_edit(draft: Draft, entry: Entry) -> None:
    _send(draft, entry, f"The operator edited your card. It now reads:\n\n{card_text(entry)}")


def report_comment(draft: Draft, entry: Entry, by: str, text: str) -> None:
    _send(draft, entry, f"{by} commented on your card:\n{quoted(text)}")


def report_pull(draft: Draft, entry: Entry, known: Card, pulled: Card) -> None:
    """Tell the card's worker about the edits and comments that a pull brought."""
    if replace(pulled, log=()) != replace(known, log=()):
        report_edit(draft, entry)
    for comment in pulled.comments:
        if comment not in known.log:
            report_comment(draft, entry, comment.by, comment.text or "")


def report_attachment(draft: Draft, entry: Entry, by: str, path: str) -> None:
    _send(draft, entry, f"{by} attached a file to your card: {draft.home.root}/{path}")


def _send(draft: Draft, entry: Entry, text: str) -> None:
    """Pass a text to the card's running worker, if any, once the transaction is committed."""
    if entry.session:
        news = WorkerNews(head(draft.state.secrets.clean(text), 8000), entry.card.orders_digest)
        draft.afterwards.append(partial(draft.home.runs.of(entry.session).tell, news))
