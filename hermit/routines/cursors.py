"""Stores each routine's cursor, which records the slots that have been handled.

A routine whose cursor is lost goes on from its last card.
"""

from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from hermit.model.cards.card import Entry
from hermit.model.fields.time_format import format_time, to_millisecond
from hermit.model.notice import Notice, Topic
from hermit.model.schedules.routine import Routine
from hermit.routines.slots import MISSES_BEFORE_ALERT, Cursor, Slot, cursor_for
from hermit.store.home import Home
from hermit.store.local import outbox, private_records
from hermit.store.scan.home_state import HomeState, SavedRecord

_TOOK_OVER = "took-over"


def source_of(name: str) -> str:
    """Return the source that a routine's cards have."""
    return f"routine:{name}"


def cards_of(state: HomeState, name: str) -> list[Entry]:
    """Return the loaded cards that a routine created, including shared ones."""
    source = source_of(name)
    return [each for each in state.board.cards.values() if source in each.sources]


def stored(home: Home, name: str) -> Cursor | None:
    """Return a routine's saved cursor, or None if it has none."""
    return private_records.load(Cursor, _file(home, name))


def current(state: HomeState, saved: SavedRecord[Routine], routine: Routine) -> Cursor:
    """Return a routine's cursor, adjusted for a changed schedule, a crash or a lost file."""
    known = stored(state.home, saved.name)
    since = to_millisecond(datetime.fromtimestamp(saved.file.placed_at, UTC))
    if known is None:
        made = (each.tally.created for each in cards_of(state, saved.name))
        since = max([since, *(created.at for created in made if created), *_taken_over_at(state)])
    elif known.pending and state.cards.made_as([known.pending.card or ""]):
        known = known.after(known.pending)  # the watcher died just after its commit
    return cursor_for(routine, known, since, state.now)


def start_over_at_takeover(home: Home) -> None:
    """Have each routine count its slots from when this clone becomes the dispatcher.

    The other clone has dealt with the earlier ones, also those that left no card on the board.
    """
    forget_all_but(home, set())
    (home.private / _TOOK_OVER).touch()


def _taken_over_at(state: HomeState) -> list[datetime]:
    """Return when this clone became the dispatcher, if that was by a takeover."""
    if state.board.other_dispatcher or not (state.home.private / _TOOK_OVER).exists():
        return []
    at = state.index.history.committed_at("--grep=^Event: dispatching home$")
    return [at] if at else []


def save(home: Home, name: str, cursor: Cursor) -> None:
    """Write a routine's cursor to its file."""
    private_records.save(cursor, _file(home, name))


def record(state: HomeState, name: str, cursor: Cursor, slot: Slot) -> None:
    """Save what became of a slot, and post one notice for each run of missed slots."""
    after = cursor.after(slot)
    if cursor.misses < MISSES_BEFORE_ALERT <= after.misses:
        notice = Notice(
            at=state.now,
            topic=Topic.ROUTINE,
            text=f"The routine {name} has missed {after.misses:,} times in a row: {slot.text}",
            fix="hermit routine.list",
            key=f"missed {name} {format_time(slot.at)}",
        )
        outbox.post(state.home, notice)
    save(state.home, name, after)


def forget_all_but(home: Home, names: set[str]) -> None:
    """Delete the cursors of all routines but those in `names`.

    A routine that is added again under an old name then has no missed slots.
    """
    kept = {_file(home, name) for name in names}
    for file in set((home.private / "routines").glob("*.json")) - kept:
        file.unlink()


def _file(home: Home, name: str) -> Path:
    return home.private / "routines" / f"{sha256(name.encode()).hexdigest()[:16]}.json"
