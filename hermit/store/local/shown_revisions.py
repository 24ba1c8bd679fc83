"""Remembers what the operator was last shown of a card's work or powers, or of a proposal.

An approval is for what was shown, and a sync may come between the two. These records are kept in
this clone only.
"""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from hermit.model.cards.branches import slug_of
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import EventType
from hermit.model.fields.field_types import to_json
from hermit.model.proposals.proposal import Proposal
from hermit.store.home import Home
from hermit.store.yaml.proposal_text import typed_values
from hermit.system.atomic_writes import replace_synced

ON_REQUEST = "diff"  # the place for a diff that was asked for; a notice's place is its id
_REVISIONS, _POWERS = "shown", "shown-powers"


def note_shown(home: Home, entry: Entry, revision: str | None, place: str = ON_REQUEST) -> None:
    """Remember which revision a diff showed, unless the card's worker is still running.

    A notice may be sent several times, and its buttons are for the first diff that it had.
    """
    if place != ON_REQUEST and last_shown(home, entry, place):
        return
    if revision and entry.is_unlanded and entry.session not in entry.card.work_sessions:
        folder = _folder(home, entry)
        folder.mkdir(parents=True, exist_ok=True)
        replace_synced(folder / place, f"{_result_id(entry)} {revision}".encode())


def last_shown(home: Home, entry: Entry, place: str = ON_REQUEST) -> str | None:
    """Return the revision last shown in `place`, if the card's worker has not run since."""
    try:
        result, _, revision = (_folder(home, entry) / place).read_text().rpartition(" ")
    except FileNotFoundError:
        return None
    return revision if result == _result_id(entry) else None


def forget_shown(home: Home, entry: Entry) -> None:
    shutil.rmtree(_folder(home, entry), ignore_errors=True)


def slugs_on_record(home: Home) -> set[str]:
    """Return the slugs of the cards of which a revision or the powers are on record as shown."""
    return {each.name for name in (_REVISIONS, _POWERS) for each in (home.private / name).glob("*")}


def forget_seen_powers(home: Home, entry: Entry) -> None:
    """Forget which powers of a card were shown, unless the record is what holds back others."""
    if not (entry.tally.awaits_approval or has_unseen_powers(home, entry)):
        _powers_file(home, entry).unlink(missing_ok=True)


def note_powers_shown(home: Home, entry: Entry) -> None:
    """Remember the powers of a card that waits for approval, or that may be about to."""
    if entry.tally.awaits_approval or not entry.taken:
        _remember(_powers_file(home, entry), _powers_stamp(entry.card))


def note_powers_replaced(home: Home, entry: Entry, before: Card) -> None:
    """Record a card's powers from before a pull as shown, unless others are on record.

    The operator may have read them in a notice, in `status` or in the file.
    """
    if _recall(file := _powers_file(home, entry)) is None:
        _remember(file, _powers_stamp(before))


def has_unseen_powers(home: Home, entry: Entry) -> bool:
    """Return whether a pull has changed a card's powers since they were shown.

    Such a pull holds the card anew, which the operator's own edit does not.
    """
    shown = _recall(_powers_file(home, entry))
    return shown is not None and set(shown.split()).isdisjoint(_powers_stamp(entry.card).split())


def note_proposal_shown(home: Home, id: str, proposal: Proposal) -> None:
    """Remember what a proposal said when it was shown."""
    _remember(_proposal_file(home, id), _proposal_stamp(proposal))


def note_proposal_offered(home: Home, id: str, proposal: Proposal) -> None:
    """Record a proposal as shown when it is filed or announced, unless a version is on record."""
    if _recall(_proposal_file(home, id)) is None:
        note_proposal_shown(home, id, proposal)


def note_proposal_saved(home: Home, id: str, before: Proposal, after: Proposal) -> None:
    """Record the operator's own edit of a proposal as shown, if they had seen the old text."""
    if not is_unseen_proposal(home, id, before):
        note_proposal_shown(home, id, after)


def is_unseen_proposal(home: Home, id: str, proposal: Proposal) -> bool:
    """Return whether a proposal differs from what was last shown under its id."""
    return _recall(_proposal_file(home, id)) not in (None, _proposal_stamp(proposal))


def _powers_stamp(card: Card) -> str:
    """Return two words: the hash of the card's powers, and when it was last held."""
    holds = [each.at.isoformat() for each in card.log if each.event is EventType.NEEDS_APPROVAL]
    return f"{card.powers_digest} {holds[-1] if holds else 'never'}"


def _proposal_stamp(proposal: Proposal) -> str:
    values = to_json(replace(proposal, log=()))
    if proposal.flow:  # in which a key at its default value may still mean something
        values["flow"] = typed_values(proposal.flow)
    fields = json.dumps(values, sort_keys=True)
    return sha256(fields.encode()).hexdigest()


def _powers_file(home: Home, entry: Entry) -> Path:
    return home.private / _POWERS / slug_of(entry)


def _proposal_file(home: Home, id: str) -> Path:
    return home.private / "shown-proposals" / id


def _remember(file: Path, stamp: str) -> None:
    """Write a record, unless a worker ran the command, since then the operator saw nothing."""
    if not os.environ.get("HERMIT_SESSION") and _recall(file) != stamp:
        with suppress(OSError):  # a full disk must not hide a card
            file.parent.mkdir(exist_ok=True)
            replace_synced(file, stamp.encode())


def _recall(file: Path) -> str | None:
    try:
        return file.read_text()
    except FileNotFoundError:
        return None


def _folder(home: Home, entry: Entry) -> Path:
    return home.private / _REVISIONS / slug_of(entry)


def _result_id(entry: Entry) -> str:
    return "".join(entry.card.work_sessions[-1:])
