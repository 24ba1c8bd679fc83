"""Adds and removes the facts about the operator in MEMORY.md."""

from json import detect_encoding

from hermit.actions.intake.intake import take_file
from hermit.model.cards.events import OPERATOR
from hermit.model.errors import Refusal, Unreadable
from hermit.model.knowledge import memory
from hermit.model.secrets.screening import screen
from hermit.store.layout import MEMORY, SECRETS
from hermit.store.scan.files import Content
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.page_text import decoded

_NEW = b"<!-- Facts and preferences, one a line. Every agent's brief has them. -->\n"


def remember(draft: Draft, typed: str, by: str = OPERATOR) -> str:
    """Add a fact to MEMORY.md, and return the reply for whoever asked.

    A fact that holds a secret is refused. So is one that looks like prompt injection, unless it
    comes from the operator.
    """
    fact = memory.read_fact(typed)
    screened = screen(fact, draft.state.secrets.values)
    if screened.keys:
        raise Refusal(f"that holds a key or a password, and would be committed; use {SECRETS}")
    if screened.suspects and by != OPERATOR:
        raise Refusal("that reads like a planted order; the operator can send `remember TEXT`")
    content, old = _read(draft)
    new = memory.with_fact(old, fact)
    if new == old:
        return f"Already remembered: {fact}"
    _write(draft, content, new)
    draft.note("remembered", MEMORY, by, fact)
    return f"Remembered: {fact}"


def forget(draft: Draft, typed: str, by: str = OPERATOR) -> str:
    """Remove a fact from MEMORY.md, and return the reply for whoever asked."""
    content, old = _read(draft)
    new, fact = memory.without_fact(old, typed)
    _write(draft, content, new)
    draft.note("forgot", MEMORY, by)
    return f"Forgot: {fact}"


def _read(draft: Draft) -> tuple[Content, str]:
    if (file := draft.on_disk(MEMORY)) and file.fault:
        raise Refusal(f"{MEMORY}: {file.fault}")
    take_file(draft, MEMORY)
    content = draft.content(MEMORY) or Content(_NEW)
    try:
        return content, decoded(content.data)
    except Unreadable as error:
        raise Refusal(f"{MEMORY}:{error.line}: {error}") from None


def _write(draft: Draft, old: Content, text: str) -> None:
    draft.write(MEMORY, old._replace(data=text.encode(detect_encoding(old.data))))
