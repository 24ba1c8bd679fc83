"""Merges a duplicate of a proposal into the real one, as an edit.

An editor makes a duplicate when it saves at the old path of a proposal that has moved.
"""

from dataclasses import replace
from typing import NamedTuple

from hermit.actions.undo.card_restore import DUPLICATE_EVENT
from hermit.model.cards.events import OPERATOR, EventType
from hermit.model.errors import Unreadable
from hermit.model.proposals.proposal import Proposal, ProposalEntry
from hermit.proposals.log import alert, file_new, log, note_edit
from hermit.store.scan.files import Content, File
from hermit.store.scan.proposal_changes import ProposalChange
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.card_text import differences, with_keys
from hermit.store.yaml.proposal_text import read_proposal


class ProposalSave(NamedTuple):
    """A duplicate file of a proposal, with the version that its editor started from."""

    file: File
    content: Content
    base: bytes | None  # the content that the editor had opened


def commit_duplicates(draft: Draft, change: ProposalChange) -> list[ProposalSave]:
    """Commit each duplicate's content and delete its file. The caller commits the deletion."""
    index, saves = draft.state.index, []
    for file in change.duplicates:
        saves.append(ProposalSave(file, index.content(file), _last_at(draft, file)))
    for file, base in change.late_saves:
        opened = base.read_bytes() if base.exists() else _last_at(draft, file)
        saves.append(ProposalSave(file, index.content(file), opened))
        draft.consume(file)
    for save in saves:
        if change.file and save.file.path != change.file.path:
            draft.write(save.file.path, None)
        draft.commit_only(save.file.path, save.content)
        draft.note(DUPLICATE_EVENT, change.id, OPERATOR, f"saved again at {save.file.path}")
        draft.seal()
    return saves


def _last_at(draft: Draft, file: File) -> bytes | None:
    """Return the last readable proposal that was committed at a file's path."""
    index, zone = draft.state.index, draft.board.config.zone
    versions = index.history.versions(draft.state.snapshot.head.commit or "HEAD", file.path)
    readable = (each for each in versions if index.read_past(Proposal, each, zone))
    version = next(readable, None)
    return draft.home.git.blob(version) if version else None


def merge(draft: Draft, id: str, saves: list[ProposalSave]) -> None:
    """Merge each duplicate into the proposal, and notify the operator of any that is unreadable."""
    for save in saves:
        filed = draft.state.proposals.get(id)
        try:
            _merge(draft, filed, save)
        except Unreadable as error:
            text = f"was saved again, and that could not be taken ({error}); git has the text"
            alert(draft, filed, text, f"git log -p -- {save.file.path}")
        draft.seal()


def _merge(draft: Draft, filed: ProposalEntry, save: ProposalSave) -> None:
    """Apply a duplicate's edits to the proposal, or file it as a new one if it is unrelated."""
    zone, before = draft.board.config.zone, filed.proposal
    saved = read_proposal(save.content.data, zone)
    if not saved.log and saved.title != before.title and saved.problem != before.problem:
        new = file_new(draft, save.content, saved, OPERATOR)
        alert(draft, new, f"was saved as {filed.id}, a number that is taken")
        return
    real = draft.content(filed.path)
    assert real, "it was just taken"
    data = with_keys(real.data, differences(save.content.data, save.base or real.data))
    if data != real.data:
        filed = replace(filed, proposal=read_proposal(data, zone))
        noted = note_edit(draft, filed, before, save.file.saved_at)
        if not noted:
            draft.note(EventType.EDITED, filed.id, OPERATOR)
        log(draft, filed, *noted, source=real._replace(data=data))


def restore_raced_saves(draft: Draft, change: ProposalChange) -> None:
    """Restore the saves that raced a write, when there is no readable proposal to merge into.

    Each is committed first. If the same path was saved again later, the later save stays.
    """
    for file, _ in change.late_saves:
        content = draft.state.index.content(file)
        draft.seal()
        draft.consume(file)
        draft.commit_only(file.path, content)
        draft.note(DUPLICATE_EVENT, change.id, OPERATOR, f"saved again at {file.path}")
        draft.seal()
        draft.write(file.path, draft.content(file.path) or content)
        draft.note(EventType.EDITED, change.id, OPERATOR)
