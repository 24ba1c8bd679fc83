"""The commands that move a card, such as block and approve. Each equals moving the card's file."""

from collections.abc import Sequence
from dataclasses import replace

from hermit.actions.cards import worker_news
from hermit.actions.cards.approvals import (
    changes_since_revision,
    log_if_as_shown,
    revision_reviewed,
    revision_shown,
)
from hermit.actions.cards.cards import read_text
from hermit.actions.cards.replies import reply_events, why_no_answer
from hermit.actions.intake.intake import take_card
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED, OPERATOR, QUEUED, Event, EventType, Stage, Status
from hermit.model.cards.line_comments import LineComment
from hermit.model.cards.transitions import operator_move
from hermit.model.errors import Refusal
from hermit.model.rules.plan import folder_for
from hermit.model.text import counted
from hermit.store.transaction.draft import Draft


def move(
    draft: Draft, typed: str, to: Status, *, text: str | None = None, force: bool = False
) -> Entry:
    """Move the card that `typed` names to another status, with `text` as the reason."""
    return _move(draft, take_card(draft, typed), to, read_text(text), force)


def _move(
    draft: Draft, entry: Entry, to: Status, text: str | None, force: bool, shown: str | None = None
) -> Entry:
    if to is entry.status and (to not in QUEUED or entry.session):
        raise Refusal(f"{entry.id} is already in {to}/; see `hermit card.why {entry.id}`")
    if to in QUEUED:
        _refuse_same_loop(entry, force)
        to = folder_for(draft.board, entry, draft.now)
    event = replace(operator_move(entry, to, draft.now, text), forced=force and to in QUEUED)
    return log_if_as_shown(draft, entry, event, shown)


def _refuse_same_loop(entry: Entry, force: bool) -> None:
    """Refuse to requeue an unchanged card whose worker has asked the same question twice."""
    loop = entry.tally.loop
    if loop and loop.digest == entry.card.text_digest and not force:
        fix = f"rewrite it with `hermit card.edit {entry.id}`, or add --force"
        raise Refusal(f"{entry.id} would only ask the same question again; {fix}")


def block(draft: Draft, typed: str, reason: str | None) -> Entry:
    """Move an open card to blocked/, where it stays until the operator unblocks it."""
    entry = take_card(draft, typed)
    if entry.status in FINISHED:
        raise Refusal(f"{entry.id} is finished; to reopen it: hermit card.move {entry.id} blocked")
    return _move(draft, entry, Status.BLOCKED, read_text(reason), force=False)


def unblock(draft: Draft, typed: str, reply: str | None, *, force: bool = False) -> Entry:
    """Return a blocked card to the queue, with an optional reply to its worker's question."""
    entry = take_card(draft, typed)
    if entry.status is not Status.BLOCKED and entry.tally.loop is None:
        cause = f"{entry.id} is in {entry.status}/, not blocked"
        raise Refusal(f"{cause}; see `hermit card.why {entry.id}`")
    _refuse_same_loop(entry, force)
    if answer := read_text(reply):
        entry = draft.log(entry, *reply_events(draft, entry, answer))
    return entry if entry.status in QUEUED else _move(draft, entry, Status.TODO, None, force)


def reply(draft: Draft, typed: str, text: str | None) -> Entry:
    """Say something to a card's agent, which then goes on in its own conversation.

    A blocked card is unblocked, and a finished one runs again. Any other gets a comment.
    """
    entry, said = take_card(draft, typed), read_text(text)
    if said is None:
        raise Refusal("the reply is empty; give its text")
    if entry.status is Status.BLOCKED or entry.tally.loop:
        return unblock(draft, entry.id, said)
    if cause := why_no_answer(draft.board, entry):
        raise Refusal(cause)
    entry = draft.log(entry, *reply_events(draft, entry, said))
    worker_news.report_comment(draft, entry, OPERATOR, said)
    return entry


def approve(draft: Draft, typed: str, shown: str | None = None) -> Entry:
    """Accept a card's result, or let a card that a worker created run.

    `shown` is the revision of the result that the caller has shown, if it knows that.
    """
    entry = take_card(draft, typed)
    if entry.status is Status.REVIEW:
        return _move(draft, entry, Status.DONE, None, force=False, shown=shown)
    if entry.tally.awaits_approval and entry.status not in FINISHED:
        return _move(draft, entry, Status.TODO, None, force=False)
    if _has_changed_since_approval(draft, entry):
        again = Event(at=draft.now, event=EventType.APPROVED, by=OPERATOR)
        return log_if_as_shown(draft, entry, again, shown)
    raise Refusal(f"{entry.id} does not wait for approval; see `hermit card.why {entry.id}`")


def _has_changed_since_approval(draft: Draft, entry: Entry) -> bool:
    approved = entry.tally.approved
    if not (approved and entry.tally.was_done and entry.is_unlanded):
        return False
    return changes_since_revision(draft.state, entry, approved) is not None


def reject(
    draft: Draft,
    typed: str,
    reason: str | None,
    comments: Sequence[LineComment] = (),
    shown: str | None = None,
) -> Entry:
    """Send a card's result back to its worker, or cancel a card that waits for approval.

    `comments` are on lines of the revision `shown`, which by default is the one last shown.
    """
    entry, text = take_card(draft, typed), read_text(reason)
    if text is None and comments:
        text = f"{counted(len(comments), 'comment')} on lines of the work"
    if text is None:
        raise Refusal(f"say what must change: hermit card.reject {entry.id} --reason TEXT")
    if entry.tally.awaits_approval and entry.status not in FINISHED:
        return _move(draft, entry, Status.ARCHIVED, text, force=False)
    has_result = entry.tally.stage is not Stage.WORK and entry.status not in FINISHED
    if not has_result and entry.status not in (Status.REVIEW, Status.DONE):
        cause = f"{entry.id} is in {entry.status}/, so it has no result to reject"
        raise Refusal(f"{cause}; to tell its worker: hermit card.comment {entry.id} TEXT")
    if entry.tally.landed:
        fix = f"to have it changed: hermit card.reply {entry.id} TEXT"
        raise Refusal(f"{entry.id} has landed already; {fix}")
    from hermit.actions.cards.annotating import annotations  # it loads the project's git

    reviewed = shown or None  # the next review may leave this out, so it must have been seen
    if entry.is_unlanded and not shown:
        reviewed, shown = revision_reviewed(draft.state, entry), revision_shown(draft.state, entry)
    rejected = Event(
        at=draft.now,
        event=EventType.REJECTED,
        by=OPERATOR,
        to=folder_for(draft.board, entry, draft.now),
        stage=Stage.WORK,
        digest=reviewed,
        text=text,
    )
    return draft.log(entry, *annotations(draft, entry, comments, shown), rejected)
