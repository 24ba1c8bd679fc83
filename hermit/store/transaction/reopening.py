"""Holds a finished card for approval when it is reopened with powers that nobody has approved.

A pull never moves a finished card to triage/, whatever it changes. So the check is made when the
card leaves done/ or archived/. `Draft.log` makes it, since every move goes through there.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED, QUEUED, Event, EventType
from hermit.model.cards.tally import tally_of
from hermit.model.cards.transitions import hold_event
from hermit.model.rules.permissions import PULLED_WHILE_FINISHED
from hermit.store.local.pulled_marks import HELD_IF_REOPENED, UNJUDGED

if TYPE_CHECKING:
    from hermit.store.transaction.draft import Draft


def with_hold_if_unapproved(
    draft: "Draft", entry: Entry, events: Sequence[Event]
) -> Sequence[Event]:
    """Return a card's new events, and a hold after them if they reopen it without an approval."""
    home = draft.home
    if entry.tally.folder not in FINISHED:
        if entry.tally.awaits_approval and any(e.event is EventType.APPROVED for e in events):
            draft.afterwards.append(partial(HELD_IF_REOPENED.remove, home, [entry.first_id]))
        return events
    if all(each.to is None or each.to in FINISHED for each in events):
        return events
    after = tally_of([*entry.card.log, *events])
    if entry.first_id in HELD_IF_REOPENED.read(home):
        reason = PULLED_WHILE_FINISHED
    elif after.awaits_approval and after.folder in QUEUED:
        reason = "it was finished without the approval that it waited for"
    else:
        return events
    if draft.board.other_dispatcher:  # such a clone holds nothing, or every sync would conflict
        UNJUDGED.add(home, [entry.id])
        return events
    return [*events, hold_event(reason, draft.now)]
