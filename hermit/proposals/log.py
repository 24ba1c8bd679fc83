"""Adds events to a proposal's log and moves its file to match. Every change goes through here."""

from dataclasses import replace
from functools import partial

from hermit.model.cards.events import OPERATOR
from hermit.model.errors import Unreadable
from hermit.model.notice import Notice, Topic
from hermit.model.proposals.proposal import (
    Proposal,
    ProposalEntry,
    ProposalEvent,
    ProposalEventType,
    ProposalStatus,
    proposal_id,
)
from hermit.model.text import one_line
from hermit.proposals.edits import target_digests
from hermit.proposals.numbers import next_number
from hermit.store.layout import PROPOSALS, PROPOSED
from hermit.store.local import outbox
from hermit.store.local.shown_revisions import note_proposal_offered
from hermit.store.scan.files import Content, Raced
from hermit.store.transaction.draft import Draft, Unwritable
from hermit.store.yaml.proposal_text import with_log


def log(
    draft: Draft, filed: ProposalEntry, *events: ProposalEvent, source: Content | None = None
) -> ProposalEntry:
    """Add events to a proposal's log, move it to the last event's folder, and return it.

    The file's log is replaced by that of `filed`, followed by the events. `source` is content to
    use instead of the file's, as for a new proposal.
    """
    old = source or draft.content(filed.path)
    if old is None:
        raise Raced(filed.path)
    events = tuple(replace(each, text=one_line(each.text or "") or None) for each in events)
    status = events[-1].to if events else filed.status
    path = f"{PROPOSALS}/{status}/{filed.path.rpartition('/')[2]}"
    try:
        data, proposal = with_log(old.data, filed.proposal.log + events, draft.board.config.zone)
    except Unreadable as error:
        raise Unwritable(filed.path, str(error), draft.on_disk(filed.path)) from None
    # Outside proposed/, a file is read again here, and may have been saved since the scan.
    if replace(proposal, log=()) != replace(filed.proposal, log=()):
        raise Raced(filed.path)
    if path != filed.path:
        if draft.content(path):
            raise Raced(path)
        draft.write(filed.path, None)
    draft.write(path, old._replace(data=data))
    for log_event in events:
        draft.note(log_event.event, filed.id, log_event.by, log_event.text or proposal.title)
    filed = ProposalEntry(id=filed.id, status=status, path=path, proposal=proposal)
    draft.state.proposals.enter(filed)
    draft.afterwards.append(partial(note_proposal_offered, draft.home, filed.id, proposal))
    return filed


def alert(draft: Draft, filed: ProposalEntry, text: str, fix: str | None = None) -> None:
    """Send the operator an alert about a proposal.

    Call this before `log`. After a crash between the two, the notice's key prevents a second one.
    """
    events = filed.proposal.log
    notice = Notice(
        at=draft.now,
        topic=Topic.ALERT,
        text=f"{filed.id} ({one_line(filed.proposal.title, 100)}) {text}",
        fix=fix or f"hermit proposal.show {filed.id}",
        key=f"proposal {filed.id} {len(events)} {events[-1].at if events else ''} {text}",
    )
    outbox.post(draft.home, notice)


def note_edit(
    draft: Draft, filed: ProposalEntry, before: Proposal | None, at: float
) -> list[ProposalEvent]:
    """Return the events to log for an edit by hand, which are none unless it affects the change.

    If the change was edited after it was accepted, also alert the operator that the edit is not
    applied.
    """
    proposal = filed.proposal
    edited = ProposalEvent(
        at=draft.now, event=ProposalEventType.EDITED, by=OPERATOR, to=filed.status
    )
    if proposal.yes and before and before.change != proposal.change:
        text = "was edited after the yes, and that is not applied; revert it, and accept it again"
        alert(draft, filed, text, f"hermit proposal.revert {filed.id}")
        return [replace(edited, text="after the yes, so the edit is not applied")]
    targets = new_targets(draft, proposal, at) if proposal.log and not proposal.yes else {}
    return [replace(edited, targets=targets)] if targets else []


def new_targets(draft: Draft, proposal: Proposal, saved_at: float) -> dict[str, str]:
    """Return hashes of the files and settings that a proposal changes and its log lacks."""
    digests = target_digests(draft, proposal, since=saved_at)
    return {name: each for name, each in digests.items() if name not in proposal.seen_targets}


def file_new(draft: Draft, content: Content, proposal: Proposal, by: str) -> ProposalEntry:
    """Write a new proposal to proposed/, under a number that was never used."""
    id = proposal_id(next_number(draft.state))
    filed = ProposalEntry(
        id=id, status=ProposalStatus.PROPOSED, path=f"{PROPOSED}/{id}.yaml", proposal=proposal
    )
    targets = target_digests(draft, proposal)
    first = ProposalEvent(
        at=draft.now, event=ProposalEventType.PROPOSED, by=by, to=filed.status, targets=targets
    )
    return log(draft, filed, first, source=content)


def was_just_logged(draft: Draft, filed: ProposalEntry, step: ProposalEventType) -> bool:
    """Return whether this transaction has logged the event, as it does for a move by hand."""
    notes = (note for commit in draft.commits for note in commit.notes)
    return any((note.event, note.id) == (step, filed.id) for note in notes)
