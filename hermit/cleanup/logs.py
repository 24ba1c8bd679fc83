"""The rule for sessions' logs: one is announced once it is old, and no card can still need it."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from hermit.cleanup.candidates import Candidate, Verdict, folders_in
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED, Status
from hermit.model.fields.time_format import DAY
from hermit.store.scan.home_state import HomeState
from hermit.system.folders import remove_folder

_SESSION_ID = re.compile(r"\d{8}-\d{6}-\w+")


def needed_sessions(state: HomeState) -> set[str]:
    """Return the ids of the live sessions, and those of the cards that are still in hand."""
    in_hand = filter(_is_in_hand, state.board.cards.values())
    return {*state.board.live, *(id for entry in in_hand for id in entry.card.sessions)}


def _is_in_hand(entry: Entry) -> bool:
    """Return whether a card is unfinished, waits to land, or has a chat's answer to deliver."""
    if entry.status is Status.DONE:
        return entry.is_unlanded or entry.is_chat
    return entry.status not in FINISHED


def candidates(state: HomeState, keep: float, *, by_hand: bool) -> Iterator[Candidate]:
    """Yield the log folders of the sessions that ended over `keep` seconds ago, and are not needed.

    Whoever runs `board.gc` asks for them to go, so then they need no notice.
    """
    needed, limit = needed_sessions(state), max(state.now.timestamp() - keep, 0)
    newest = f"{datetime.fromtimestamp(limit + DAY, UTC):%Y%m%d}"  # spares reading later sessions
    for folder in folders_in(state.home.session_folder("")):
        id = folder.name
        if id in needed or not _SESSION_ID.fullmatch(id) or id[:8] > newest:
            continue
        found, session = partial(Candidate, "log", str(folder)), state.ended_session(id)
        if session is None:
            if not state.home.runs.of(id).folder.exists():  # it has begun since the board was read
                yield found(Verdict.KEEP, "its session has no readable record")
            continue
        ended_at = max(session.started_at, session.ended_at or session.started_at)
        if ended_at.timestamp() <= limit and session.card not in state.board.broken_cards:
            verdict = Verdict.REMOVE if by_hand else Verdict.ANNOUNCE
            yield found(
                verdict, f"an old session of {session.card}", partial(remove_folder, folder)
            )
