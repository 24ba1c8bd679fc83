"""Keeps, outside the home, the last session that each card was started under.

A card's log is the record. This only shows when a reset or a restored backup has put an older
log in its place. A backup can be of any age, so no claim is ever forgotten. A new claim is a link,
and a cleanup packs the links into sixteen tables, with one line for each card.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from hermit.model.cards.card import Entry
from hermit.store.home import Home
from hermit.store.local import claim_count
from hermit.system.atomic_writes import replace_link, replace_synced, sync_folder

_KEY = re.compile(r"[0-9a-f]{24}")
_AT_ONCE = 500


def remember_claim(home: Home, entry: Entry, session_id: str) -> None:
    """Record in the state directory that a card was started under this session."""
    home.require_same_clone()
    _links(home).mkdir(exist_ok=True)
    replace_link(_links(home) / _key_of(entry), session_id)
    claim_count.add_one(home.private, home.outside)


def forgotten_claim(home: Home, entry: Entry) -> str | None:
    """Return the session that a card was last started under, if its log does not mention it."""
    key = _key_of(entry)
    session_id = (
        _target(_links(home) / key) or _packed(home, key) or _target(_old_links(home) / key)
    )
    known = any(session_id in (event.session, event.source) for event in entry.card.log)
    return None if known else session_id


def unpacked(home: Home) -> Iterator[list[str]]:
    """Yield the keys of the claims that are still links, in short batches of one table each."""
    names = {each.name for folder in (_links(home), _old_links(home)) for each in folder.glob("*")}
    keys = sorted(filter(_KEY.fullmatch, names))
    for digit in sorted({key[0] for key in keys}):
        own = [key for key in keys if key[0] == digit]
        yield from (own[start : start + _AT_ONCE] for start in range(0, len(own), _AT_ONCE))


def pack(home: Home, batch: list[str]) -> None:
    """Move a batch of links into their table. Call it under the home's lock.

    `forgotten_claim` gives the same answers after each step of this, so a crash loses nothing.
    """
    table = _table_of(home, batch[0])
    packed = dict(line.partition(" ")[::2] for line in _text_of(table).splitlines())
    for key in batch:
        session = _target(_links(home) / key) or packed.get(key) or _target(_old_links(home) / key)
        packed |= {key: session} if session else {}
    table.parent.mkdir(exist_ok=True)
    replace_synced(table, "".join(f"{key} {id}\n" for key, id in packed.items()).encode())
    sync_folder(home.outside)
    for key in batch:
        (_old_links(home) / key).unlink(missing_ok=True)
        (_links(home) / key).unlink(missing_ok=True)


def _packed(home: Home, key: str) -> str | None:
    return _text_of(_table_of(home, key)).partition(f"{key} ")[2].partition("\n")[0] or None


def _text_of(table: Path) -> str:
    with suppress(FileNotFoundError):
        return table.read_text(encoding="ascii", errors="backslashreplace")
    return ""


def _target(link: Path) -> str | None:
    with suppress(FileNotFoundError):
        return os.readlink(link)
    return None


def _key_of(entry: Entry) -> str:
    return sha256(entry.first_id.encode()).hexdigest()[:24]


def _links(home: Home) -> Path:
    return home.outside / "claims"


def _old_links(home: Home) -> Path:
    """Return the folder in which the first release made its links."""
    return home.private / "claims"


def _table_of(home: Home, key: str) -> Path:
    return home.outside / "packed-claims" / key[0]
