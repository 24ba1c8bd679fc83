"""Commits and acts on the proposals that were edited, moved or deleted by hand.

A move to accepted/ counts as acceptance only if the operator made it.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hermit.model.cards.events import OPERATOR, EventType
from hermit.model.errors import Refusal
from hermit.model.proposals.proposal import (
    Proposal,
    ProposalEntry,
    ProposalEvent,
    ProposalEventType,
    ProposalStatus,
)
from hermit.proposals import duplicates
from hermit.proposals.applying import apply, ask_again, why_ask_again
from hermit.proposals.edits import edits_of
from hermit.proposals.log import alert, log, new_targets, note_edit
from hermit.store.git.reflog import Reflog
from hermit.store.layout import proposal_status_of
from hermit.store.local.shown_revisions import note_proposal_saved
from hermit.store.scan.ended_sessions import ended_since
from hermit.store.scan.files import File, Raced
from hermit.store.scan.proposal_changes import ProposalChange
from hermit.store.transaction.draft import Draft

_STILL_APPLIED = "its change stays in force; `hermit proposal.revert` undoes it"


def take(draft: Draft, changes: Sequence[ProposalChange]) -> None:
    """Commit each change by hand to a proposal separately, and act on it."""
    pending = draft.state.proposals.changes
    deleted = [each for each in pending.values() if each.file is None]
    for change in changes:
        del pending[change.id]
        draft.seal()
        for file in change.files:
            if (present := draft.on_disk(file.path)) is None or present.version != file.version:
                raise Raced(file.path)
        if change.file and change.saved:
            saves = duplicates.commit_duplicates(draft, change)
            filed = _with_trusted_log(draft, change, change.file, change.saved, deleted)
            _take_saved(draft, change, change.file, filed)
            draft.seal()
            duplicates.merge(draft, change.id, saves)
        else:
            _keep_as_it_is(draft, change)
        draft.seal()


def _keep_as_it_is(draft: Draft, change: ProposalChange) -> None:
    """Commit a proposal's deletion, or a save of it that cannot be read, and do no more."""
    for path in (*change.gone, *(file.path for file in change.files)):
        draft.keep(path)
    if change.file:
        draft.note("saved", change.id, OPERATOR, "but it cannot be read")
    else:
        draft.note(EventType.DELETED, change.id, OPERATOR)
    duplicates.restore_raced_saves(draft, change)


def _as_left(draft: Draft, change: ProposalChange) -> Proposal | None:
    """Return the proposal as Hermit last left it. Of several copies, the longest log wins."""
    index, zone = draft.state.index, draft.board.config.zone
    readings = (index.read_past(Proposal, version, zone) for version in change.left.values())
    return max(filter(None, readings), key=lambda each: len(each.log), default=None)


def _with_trusted_log(
    draft: Draft, change: ProposalChange, file: File, saved: Proposal, gone: list[ProposalChange]
) -> ProposalEntry:
    """Return a saved proposal with the log that can be trusted.

    The log in the saved file is not trusted, since it may come from an editor's stale buffer or
    from a copy of another proposal.
    """
    events = saved.log
    if change.committed.get(file.path) != file.version:
        known = replace(change, left=change.committed) if change.from_git else change
        before = _as_left(draft, change if file.path in change.left else known)
        renamed = (_as_left(draft, each) for each in gone)
        if before:
            events = before.log
        elif not change.left and all(old is None or old.log != events for old in renamed):
            events = ()
    proposal = replace(saved, log=events)
    return ProposalEntry(
        id=change.id, status=proposal_status_of(file.path), path=file.path, proposal=proposal
    )


def _take_saved(draft: Draft, change: ProposalChange, file: File, filed: ProposalEntry) -> None:
    proposal, status = filed.proposal, filed.status
    if (before := _as_left(draft, change)) and not change.from_git:
        note_proposal_saved(draft.home, filed.id, before, proposal)
    is_newly_accepted = status is ProposalStatus.ACCEPTED and not proposal.yes
    if is_newly_accepted:
        filed = replace(filed, proposal=_with_targets(draft, proposal, file))
        _take_acceptance(draft, change, file, filed)
    elif not filed.is_taken:
        log(draft, filed, _move(draft, filed, file))
    else:
        noted = note_edit(draft, filed, before, file.saved_at)
        if not noted:
            draft.note(EventType.EDITED if change.left else EventType.CREATED, filed.id, OPERATOR)
        log(draft, filed, *noted)
    duplicates = (*change.duplicates, *(each.file for each in change.late_saves))
    for path in (*change.gone, *(each.path for each in duplicates)):
        draft.keep(path)


def _with_targets(draft: Draft, proposal: Proposal, file: File) -> Proposal:
    """Return a proposal whose log has the hashes of all the files and settings it changes.

    They are missing if it was written or edited, and then moved, before Hermit saw it.
    """
    targets = new_targets(draft, proposal, file.saved_at)
    if proposal.log and not targets:
        return proposal
    event = ProposalEventType.EDITED if proposal.log else ProposalEventType.PROPOSED
    first = ProposalEvent(
        at=draft.now, event=event, by=OPERATOR, to=ProposalStatus.PROPOSED, targets=targets
    )
    return replace(proposal, log=(*proposal.log, first))


def _move(draft: Draft, filed: ProposalEntry, file: File) -> ProposalEvent:
    """Return the event that records a proposal's move by hand."""
    proposal, status = filed.proposal, filed.status
    comes_back = bool(proposal.log) and status in (ProposalStatus.PROPOSED, ProposalStatus.ACCEPTED)
    set_aside = proposal.yes and status not in (ProposalStatus.ACCEPTED, ProposalStatus.RESOLVED)
    return ProposalEvent(
        at=draft.now,
        event=ProposalEventType.MOVED if comes_back else ProposalEventType(status),
        by=OPERATOR,
        to=status,
        targets={} if proposal.yes else new_targets(draft, proposal, file.saved_at),
        text=_STILL_APPLIED if set_aside else f"to {status}" if comes_back else None,
    )


def _take_acceptance(
    draft: Draft, change: ProposalChange, file: File, filed: ProposalEntry
) -> None:
    """Apply a proposal that was moved to accepted/, or move it back and tell the operator why."""
    why = _why_not_accepted(draft, change, file)
    try:
        edits_of(draft, filed.proposal)
    except Refusal as refusal:
        why = why or str(refusal)
    if why := why or why_ask_again(draft, filed):
        as_left = replace(filed, proposal=change.saved or filed.proposal)
        alert(draft, as_left, f"was not applied, and waits for your yes: {why}")
        ask_again(draft, filed, why)
    else:
        apply(draft, filed)


def _why_not_accepted(draft: Draft, change: ProposalChange, file: File) -> str | None:
    """Return why a file in accepted/ does not count as the operator's acceptance, or None."""
    is_in_git = file.path in change.committed
    if is_in_git and not _was_committed_here(draft, file):
        return "it came to accepted/ through git, or could not be read there, which is no yes"
    if change.saved and change.saved.yes:
        return "it is a copy of an earlier acceptance, which is no yes"
    # A plain move of a known file cannot be told from the operator's. The guard refuses it.
    is_plain_move = not is_in_git and file.version in change.committed.values()
    if not is_plain_move and _a_worker_ran(draft, file.placed_at):
        return "it appeared in accepted/ while a worker ran, so it may not be yours"
    return None


def _was_committed_here(draft: Draft, file: File) -> bool:
    """Return whether only this clone's commits wrote the file since Hermit's last scan.

    That is so after the operator's own `git mv` and `git commit`.
    """
    snapshot, git = draft.state.snapshot, draft.home.git
    if not (snapshot.seen and snapshot.head.commit):
        return False
    own, foreign = Reflog(git).sort(snapshot.seen, snapshot.head.commit)
    here, elsewhere = (git.written_by(each, [file.path]).get(file.path) for each in (own, foreign))
    return bool(here) and not elsewhere


def _a_worker_ran(draft: Draft, moment: float) -> bool:
    then = datetime.fromtimestamp(moment, UTC)
    first = then - timedelta(days=1, seconds=min(draft.board.config.max_runtime, moment / 2))
    sessions = [*draft.board.live.values(), *ended_since(draft.state, first.date()).sessions]
    # A file's time comes from a coarser clock, which lags.
    lag = timedelta(milliseconds=10)
    return any(each.started_at - lag <= then <= (each.ended_at or then) for each in sessions)
