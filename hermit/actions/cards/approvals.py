"""Ensures that an approval covers only what the operator was shown: a diff, or a card's powers."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from hermit.model.cards.card import Entry
from hermit.model.cards.events import QUEUED, Event, EventType, Stage, Status
from hermit.model.cards.powers import power_lines
from hermit.model.errors import Refusal
from hermit.store.local.shown_revisions import (
    ON_REQUEST,
    forget_shown,
    has_unseen_powers,
    last_shown,
)
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft

UNSEEN_POWERS = "a pull changed what it runs, or where"


class ChangedSinceShown(Refusal):
    """The refusal of an approval because the card has changed since the operator was shown it.

    `view` names the `card.*` command that shows the card as it is now.
    """

    def __init__(
        self, card_id: str, changes: str, view: str = "diff", details: Sequence[str] = ()
    ) -> None:
        self.card_id, self.view = card_id, view
        self.cause = f"nothing was done: {card_id} has changes that you were not shown ({changes})"
        self.details = "".join(f"\n  {line}" for line in details)
        fix = f"look at `hermit card.{view} {shlex.quote(card_id)}`, and try again"
        super().__init__(f"{self.cause}; {fix}{self.details}")


def revision_reviewed(state: HomeState, entry: Entry, place: str = ON_REQUEST) -> str | None:
    """Return the revision of a card's work that the operator has seen or approved, if any."""
    return last_shown(state.home, entry, place) or entry.tally.approved


def revision_shown(state: HomeState, entry: Entry, place: str = ON_REQUEST) -> str | None:
    """Return the revision of a card's work that the operator's approval would be for.

    That is the revision of the last diff shown. Without one, it is the revision approved earlier,
    or else the one that the worker left.
    """
    known = revision_reviewed(state, entry, place)
    sessions = (state.ended_session(id) for id in reversed(entry.card.work_sessions))
    return known or next((each.tip for each in sessions if each and each.tip), None)


def with_revision(draft: Draft, entry: Entry, event: Event, shown: str | None = None) -> Event:
    """Return the operator's event, with the revision that it approves if it approves a result.

    A caller that knows which revision it has shown passes that as `shown`.
    """
    if not (entry.is_unlanded and _approves_result(entry, event)):
        return event
    draft.afterwards.append(partial(forget_shown, draft.home, entry))
    return replace(event, commit=shown or revision_shown(draft.state, entry))


def _approves_result(entry: Entry, event: Event) -> bool:
    is_approval = event.event is EventType.APPROVED
    if entry.tally.stage is Stage.LAND and event.to in QUEUED:
        return is_approval or entry.tally.approved is not None  # a landing that was held goes on
    return event.event is EventType.LANDING or (is_approval and event.to in (Status.DONE, None))


def approves_unseen_powers(draft: Draft, entry: Entry, event: Event) -> bool:
    """Return whether the operator's event would approve other powers than those that were shown."""
    approves = event.event is EventType.APPROVED and entry.tally.awaits_approval
    return approves and has_unseen_powers(draft.home, entry)


def log_if_as_shown(draft: Draft, entry: Entry, event: Event, shown: str | None = None) -> Entry:
    """Log the operator's event, but refuse an approval if the card changed since it was shown."""
    if approves_unseen_powers(draft, entry, event):
        raise ChangedSinceShown(entry.id, UNSEEN_POWERS, "why", power_lines(entry.card.powers))
    event = with_revision(draft, entry, event, shown)
    if event.commit and (changes := changes_since_revision(draft.state, entry, event.commit)):
        raise ChangedSinceShown(entry.id, changes)
    return draft.log(entry, event)


def changes_since_revision(state: HomeState, entry: Entry, revision: str) -> str | None:
    """Describe how a card's work differs from a revision, or return None if it does not.

    A clone that lacks the project or the branch cannot tell, and also returns None. The landing
    checks again.
    """
    # Every command that changes a card loads this module, and few of them need the project.
    from hermit.projects.worktrees.revisions import changes_since
    from hermit.workers.secrets import code_redactor
    from hermit.workers.worktrees import current_revision_of, repository_of

    try:
        project = repository_of(state, entry)[0]
    except Refusal:
        return None
    current = current_revision_of(state.home, project, entry, code_redactor(state, entry))
    return current and changes_since(project, revision, current)
