"""The operator's `reply`: a comment, and on a blocked card the answer."""

from hermit.model.ask_gate import is_yes_for_card
from hermit.model.card import Card, Entry
from hermit.model.events import OPERATOR, Event, Kind, Status
from hermit.model.plan import folder_for
from hermit.model.transitions import operator_move
from hermit.store import grants
from hermit.store.draft import Draft


def reply_events(draft: Draft, entry: Entry, text: str) -> list[Event]:
    """Returns the events of a reply. One that allows a tool for the card is also recorded here."""
    if entry.is_asking and is_yes_for_card(text) and not _came_by_git(draft, entry):
        asking = (
            draft.survey.ended_session(entry.card.sessions[-1]) if entry.card.sessions else None
        )
        if asking and asking.permission_tool:
            grants.grant(draft.home, entry, asking)
    events = [Event(at=draft.now, event=Kind.COMMENTED, by=OPERATOR, reply=True, text=text.strip())]
    if entry.status is Status.BLOCKED and entry.tally.folder is Status.BLOCKED:
        events.append(operator_move(entry, folder_for(draft.board, entry, draft.now), draft.now))
    return events


def _came_by_git(draft: Draft, entry: Entry) -> bool:
    """Whether the card has a `reply:` that was not saved here, as when a pull has brought it."""
    snapshot = draft.survey.snapshot
    file = snapshot.files.get(entry.path)
    is_saved_here = file is not None and file.version != snapshot.committed.get(entry.path)
    return entry.card.reply is not None and not is_saved_here


def is_stale_reply(saved: Card, log: tuple[Event, ...]) -> bool:
    """Whether this buffer's reply was taken after the buffer was loaded."""
    text = (saved.reply or "").strip()
    return any(event.reply and event.text == text and event not in saved.log for event in log)
