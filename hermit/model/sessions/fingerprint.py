"""The fingerprint of a piece of work: hashes of all that decides whether it must be done again."""

from collections.abc import Mapping
from hashlib import sha256

from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import OPERATOR, EventType, Status
from hermit.model.fields.field_types import MapOf, Word, key
from hermit.model.fields.records import record
from hermit.model.text import one_line

# A hash of each file's contents, by the file's name.
FileHashes = Mapping[str, str]

_MOST_NAMED = 3


@record
class Fingerprint:
    """What a session's work was made from, and what it made."""

    work: str = key(Word(), "A name that is the same each time this work is done.")
    text: str = key(Word(), "A hash of the card's text.")
    replies: str | None = key(Word(), "A hash of your comments since it first started.", None)
    params: dict[str, str] = key(MapOf(Word()), "A hash of each parameter that it names.", {})
    parents: str | None = key(Word(), "Without sources: a hash of its parents' results.", None)
    sources: str | None = key(Word(), "A hash of its sources, before the work.", None)
    targets: str | None = key(Word(), "A hash of its targets, once they had passed.", None)


@record
class LastResult:
    """The session that last completed a piece of work. Hermit writes it."""

    card: str = key(Word(), "That session's card.")
    session: str = key(Word(), "The session, which holds the fingerprint.")


def digest(value: object) -> str:
    """Return a short hash of plain data."""
    return sha256(ascii(value).encode()).hexdigest()[:16]


def digest_of_files(hashes: FileHashes) -> str:
    return digest(sorted(hashes.items()))


def fingerprint_of(entry: Entry, work: str) -> Fingerprint:
    """Return a card's fingerprint, without its files."""
    card = entry.card
    keys = (card.verify, card.skills, card.expect, card.sources, card.targets, card.attachments)
    first_comments, replies = _comments(card)
    orders = (card.text_digest, card.goal, card.run, first_comments, sorted(card.own.values()))
    return Fingerprint(
        work=work,
        text=digest((orders, keys)),
        replies=digest(replies) if replies else None,
        params={name: digest(value) for name, value in card.params.items()},
    )


def _comments(card: Card) -> tuple[list[str | None], list[str | None]]:
    """Return the operator's comments from before the card first started, and the later ones.

    The later ones answer or correct that one card. The next card for the same work lacks them, and
    must not undo their result for that reason alone.
    """
    first: list[str | None] = []
    later: list[str | None] = []
    has_started = False
    for event in card.log:
        has_started |= event.to in (Status.RUNNING, Status.DONE)
        if event.event is EventType.COMMENTED and event.by == OPERATOR:
            (later if has_started else first).append(event.text)
    return first, later


def changes_in_text(before: Fingerprint, now: Fingerprint) -> list[str]:
    """Describe how a card's parameters, text or parents differ from those of its last success."""
    names = sorted({name for name, _ in before.params.items() ^ now.params.items()})
    changed = [f"the parameter {name} has changed" for name in names]
    changed = changed or (["its text has changed"] if before.text != now.text else [])
    changed += ["you have commented on it"] if now.replies not in (None, before.replies) else []
    return changed + (["a parent has a new result"] if before.parents != now.parents else [])


def changes_in_files(noun: str, before: FileHashes | None, now: FileHashes) -> list[str]:
    """Name the first few files that differ. `before` is None if this machine has no list."""
    if before is None or before == now:
        return [f"its {noun}s have changed"]
    changes = [
        f"the {noun} {one_line(name, 200)} "
        + ("is missing" if name not in now else "has changed" if name in before else "is new")
        for name in sorted({name for name, _ in before.items() ^ now.items()})
    ]
    if len(changes) > _MOST_NAMED:
        changes[_MOST_NAMED:] = [f"{len(changes) - _MOST_NAMED:,} more {noun}s differ"]
    return changes
