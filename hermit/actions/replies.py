"""The operator's `reply`: a comment, and on a blocked card the answer."""

from hermit.model.card import Card, Entry
from hermit.model.events import OPERATOR, Event, Kind, Status
from hermit.model.plan import folder_for
from hermit.model.transitions import operator_move
from hermit.store.draft import Draft


def reply_events(draft: Draft, entry: Entry, text: str) -> list[Event]:
    events = [Event(at=draft.now, event=Kind.COMMENTED, by=OPERATOR, reply=True, text=text.strip())]
    if entry.status is Status.BLOCKED and entry.tally.folder is Status.BLOCKED:
        events.append(operator_move(entry, folder_for(draft.board, entry, draft.now), draft.now))
    return events


def is_stale_reply(saved: Card, log: tuple[Event, ...]) -> bool:
    """Whether this buffer's reply was taken after the buffer was loaded."""
    text = (saved.reply or "").strip()
    return any(event.reply and event.text == text and event not in saved.log for event in log)
