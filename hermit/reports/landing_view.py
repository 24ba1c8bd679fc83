"""How a landing ended, for the command that asked for it."""

from hermit.model.card import Entry
from hermit.model.errors import Refusal
from hermit.model.events import Kind, Stage, Status
from hermit.reports.overview import Overview
from hermit.store.survey import Survey


def landing_result(survey: Survey, entry: Entry) -> str:
    """Raises `Refusal` unless it has landed."""
    ends = (Kind.LANDING, Kind.LANDED, Kind.CONFLICT, Kind.VERIFY_FAILED)
    last = next(event for event in reversed(entry.card.log) if event.event in ends)
    if entry.tally.landed:
        return f"{entry.id} has landed: {last.text}"
    sent_back = entry.tally.stage is Stage.WORK and entry.status not in (
        Status.DONE,
        Status.BLOCKED,
    )
    if sent_back and last.text:
        raise Refusal(f"{entry.id} did not land, and goes back to its worker: {last.text}")
    why = Overview(survey).why(entry.id)
    raise Refusal(f"{entry.id} did not land: {why.cause}; {why.fix}")
