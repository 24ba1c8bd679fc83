"""Finds the heartbeat's alerts that need no model, and whether the board has changed."""

from datetime import datetime, timedelta

from hermit.model.board import Board
from hermit.model.cards.card import DISCOVERY, HEARTBEAT, OWN_SOURCES, Entry
from hermit.model.cards.events import EventType
from hermit.model.fields.past_times import is_ahead
from hermit.model.fields.time_format import rough_duration
from hermit.model.rules.permissions import lineage
from hermit.model.text import one_line

UNANSWERED = "question"  # the start of the key of such an alert
_HOUSEKEEPING = (EventType.ARCHIVED, EventType.FILED, EventType.SUPERSEDED)


def alerts_in(board: Board, now: datetime) -> dict[str, str]:
    """Return an alert for each session without progress and each long-unanswered question.

    An alert's key stays the same for as long as its cause lasts.
    """
    settings, found = board.config.heartbeat, {}
    for entry in board.cards.values():
        arrival, session = entry.tally.arrival, board.live.get(entry.session or "")
        if session and not session.outcome:
            quiet = now - (session.progress_at or session.started_at)
            if quiet > timedelta(seconds=settings.stale_threshold):
                length = rough_duration(quiet)
                text = f"{entry.id} has been running for {length} with no note of progress"
                found[f"stale {session.id}"] = f"{text}; see `hermit card.log {entry.id}`"
        elif arrival and entry.is_asking:
            waited = now - arrival.at
            if waited > timedelta(seconds=settings.waiting_timeout):
                text = f"{entry.id} has waited {rough_duration(waited)} for an answer"
                found[f"{UNANSWERED} {arrival.session}"] = (
                    f"{text}: {one_line(arrival.text or '', 200)}"
                )
    return found


def others_cards(board: Board) -> list[Entry]:
    """Return the cards that come from neither a chat, Hermit's own upkeep nor the heartbeat.

    The cards that a heartbeat led to are left out too, or each heartbeat would cause the next.
    """
    own = {each.first_id for each in board.cards.values() if each.source in (HEARTBEAT, DISCOVERY)}
    prefixes = (f"{HEARTBEAT}-", f"{DISCOVERY}-")  # one that is archived is known only by its id

    def is_own(entry: Entry) -> bool:
        return entry.first_id in own or "".join(lineage(entry)[:1]).startswith(prefixes)

    def is_news(entry: Entry) -> bool:
        return not (entry.is_chat or entry.is_up_to_date) and entry.source not in OWN_SOURCES

    return [each for each in board.cards.values() if not is_own(each) and is_news(each)]


def has_changed(board: Board, since: datetime, now: datetime) -> bool:
    """Return whether any of `others_cards` has had an event since `since`, archiving aside.

    An event that is dated in the future is ignored, or it would count at every heartbeat.
    """
    events = (event for entry in others_cards(board) for event in entry.card.log)
    later = (event for event in events if event.at > since and not is_ahead(event.at, now))
    return any(event.event not in _HOUSEKEEPING for event in later)
