"""The one way in which a proposal changes: its log and its folder together."""

from dataclasses import replace

from hermit.actions.proposal_edits import target_digests
from hermit.model.errors import Unreadable
from hermit.model.events import OPERATOR
from hermit.model.notice import Notice, Topic
from hermit.model.proposal import Filed, Proposal, Remark, Standing, Step, proposal_id
from hermit.model.text import one_line
from hermit.store import outbox
from hermit.store.draft import Draft, Unwritable
from hermit.store.files import Content, Raced
from hermit.store.layout import PROPOSALS, PROPOSED
from hermit.store.proposal_numbers import next_number
from hermit.store.proposal_text import with_log


def log(draft: Draft, filed: Filed, *remarks: Remark, source: Content | None = None) -> Filed:
    """The file gets `filed`'s log and then these. `source` is the text of a file that is new."""
    old = source or draft.content(filed.path)
    if old is None:
        raise Raced(filed.path)
    remarks = tuple(replace(each, text=one_line(each.text or "") or None) for each in remarks)
    status = remarks[-1].to if remarks else filed.status
    path = f"{PROPOSALS}/{status}/{filed.path.rpartition('/')[2]}"
    try:
        data, proposal = with_log(old.data, filed.proposal.log + remarks, draft.board.config.zone)
    except Unreadable as error:
        raise Unwritable(filed.path, str(error), draft.on_disk(filed.path)) from None
    # Outside proposed/, a file is read again here, and may have been saved since the survey.
    if replace(proposal, log=()) != replace(filed.proposal, log=()):
        raise Raced(filed.path)
    if path != filed.path:
        if draft.content(path):
            raise Raced(path)
        draft.write(filed.path, None)
    draft.write(path, old._replace(data=data))
    for remark in remarks:
        draft.note(remark.event, filed.id, remark.by, remark.text or proposal.title)
    filed = Filed(id=filed.id, status=status, path=path, proposal=proposal)
    draft.survey.proposals.enter(filed)
    return filed


def tell(draft: Draft, filed: Filed, text: str, fix: str | None = None) -> None:
    """Call it before `log`: after a crash between the two, the key keeps it from coming twice."""
    remarks = filed.proposal.log
    notice = Notice(
        at=draft.now,
        topic=Topic.ALERT,
        text=f"{filed.id} ({one_line(filed.proposal.title, 100)}) {text}",
        fix=fix or f"hermit proposal.show {filed.id}",
        key=f"proposal {filed.id} {len(remarks)} {remarks[-1].at if remarks else ''} {text}",
    )
    outbox.post(draft.home, notice)


def note_edit(draft: Draft, filed: Filed, before: Proposal | None, at: float) -> list[Remark]:
    """An edit needs a line in the log only if it concerns the exact change."""
    proposal = filed.proposal
    edited = Remark(at=draft.now, event=Step.EDITED, by=OPERATOR, to=filed.status)
    if proposal.yes and before and before.change != proposal.change:
        text = "was edited after the yes, and that is not applied; revert it, and accept it again"
        tell(draft, filed, text, f"hermit proposal.revert {filed.id}")
        return [replace(edited, text="after the yes, so the edit is not applied")]
    targets = new_targets(draft, proposal, at) if proposal.log and not proposal.yes else {}
    return [replace(edited, targets=targets)] if targets else []


def new_targets(draft: Draft, proposal: Proposal, saved_at: float) -> dict[str, str]:
    digests = target_digests(draft, proposal, since=saved_at)
    return {name: each for name, each in digests.items() if name not in proposal.seen_targets}


def file_new(draft: Draft, content: Content, proposal: Proposal, by: str) -> Filed:
    """Under a number that was never used."""
    id = proposal_id(next_number(draft.survey))
    filed = Filed(id=id, status=Standing.PROPOSED, path=f"{PROPOSED}/{id}.yaml", proposal=proposal)
    targets = target_digests(draft, proposal)
    first = Remark(at=draft.now, event=Step.PROPOSED, by=by, to=filed.status, targets=targets)
    return log(draft, filed, first, source=content)


def was_just_logged(draft: Draft, filed: Filed, step: Step) -> bool:
    """By this very transaction, as it took a move by hand."""
    notes = (note for commit in draft.commits for note in commit.notes)
    return any((note.event, note.id) == (step, filed.id) for note in notes)
