"""Adds up what sessions have cost, as the budget's caps count it.

Costs come from the session files, and from `attached_sessions.py` for the operator's own turns.
This clone also keeps each cost in a ledger that only grows, `spent/DAY` in its state directory, so
that deleting a session's file or restoring a backup gives no money back. Without the ledger, the
files and git's history give the same figures.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta

from hermit.model.money.budget_state import BudgetState, Spent, spent_by_day, total
from hermit.model.sessions.session import Session
from hermit.store.home import Home
from hermit.store.layout import SESSIONS, is_cold
from hermit.store.local import attached_sessions
from hermit.store.scan.ended_sessions import EndedSessions, ended_since
from hermit.store.scan.home_state import HomeState

_FOLDER = "spent"
_REBUILT = "rebuilt"  # exists once the ledger has what the history had
_BROUGHT_FORWARD = "brought-forward"  # the costs of later days that have been counted
_LONGEST_PERIOD = timedelta(days=31)

_Costs = dict[str, dict[str, Spent]]  # by day, then by session


def paid_sessions_since(state: HomeState, day: date) -> EndedSessions:
    """Return the sessions with a cost since a day, and earlier ones that may have run into it."""
    return ended_since(state, _earliest_start(state, day), only_paid=True)


def budget_state_of(state: HomeState) -> BudgetState:
    """Return the caps with what has been spent, and add any missing cost to the ledger."""
    board, config = state.board, state.board.config
    today = state.now.astimezone(config.zone).date()
    since = min(period.first_day(today) for period in config.budget.caps)
    attached = attached_sessions.paid_since(state.home, config.zone, since)
    in_files = _costs(state, [*paid_sessions_since(state, since).sessions, *attached])
    in_history = _rebuild(state, today)
    _bring_forward(state.home, in_files, str(today))
    spent: dict[str, Spent] = {}
    booked: set[str] = set()
    for day in (str(since + timedelta(days=n)) for n in range((today - since).days + 1)):
        costs, files = _read(state.home, day), in_files.get(day, {})
        _append(state.home, day, {id: each for id, each in files.items() if id not in costs})
        for id, each in (*files.items(), *in_history.get(day, {}).items()):
            _raise_to(costs, id, each)
        booked.update(key.partition(" ")[0] for key in costs)
        if costs:
            spent[day] = total(costs.values())
    known_ids = {run.id for run in state.home.runs.all()} | board.live.keys()
    # A file that claims to end a running session must not hide what that goes on to spend.
    running = {id for id, session in board.live.items() if not session.outcome}
    return BudgetState(
        budget=config.budget,
        timezone=config.timezone,
        grants=state.unapproved.grants_in_force(state.home_record),
        spent={day: each.usd for day, each in spent.items()},
        billed={day: each.billed_usd for day, each in spent.items()},
        counted=tuple(sorted(booked & known_ids - running)),
    )


def record(state: HomeState, sessions: Iterable[Session]) -> None:
    """Add the cost of these ended sessions to the ledger. Adding one twice changes nothing."""
    for day, costs in _costs(state, sessions).items():
        _append(state.home, day, costs)


def record_pulled(state: HomeState) -> None:
    """Add to the ledger the sessions whose files a pull has just changed or removed."""
    seen, head = state.snapshot.seen, state.snapshot.head.commit
    pulled = state.arrivals.written if seen and head and seen != head else {}
    if any(path.startswith(SESSIONS) and is_cold(path) for path in pulled):
        record(state, _replaced(state, f"{seen}..{head}"))


def _bring_forward(home: Home, in_files: _Costs, today: str) -> None:
    """Count each cost with a future date as today's, once. The clock was ahead at the time."""
    in_ledger = (file.name for file in (home.outside / _FOLDER).glob("[0-9]*"))
    later = [day for day in {*in_files, *in_ledger} if day > today]
    done = _read(home, _BROUGHT_FORWARD) if later else {}
    costs = {
        f"{id} {day}": each
        for day in later
        for id, each in (_read(home, day) | in_files.get(day, {})).items()
        if f"{id} {day}" not in done
    }
    if _append(home, today, costs):
        _append(home, _BROUGHT_FORWARD, costs)


def _earliest_start(state: HomeState, day: date) -> date:
    longest = timedelta(days=2, seconds=state.board.config.max_runtime)
    return day - min(longest, day - date.min)


def _rebuild(state: HomeState, today: date) -> _Costs:
    """Fill a new ledger with the sessions whose files a commit has changed or removed."""
    home, head = state.home, state.snapshot.head.commit
    mark = home.outside / _FOLDER / _REBUILT
    if head is None or mark.exists():
        return {}
    since = _earliest_start(state, today - _LONGEST_PERIOD)
    costs = _costs(state, _replaced(state, f"--since={since}", head))
    if all(_append(home, day, each) for day, each in costs.items()):
        with suppress(OSError):
            mark.parent.mkdir(exist_ok=True)
            mark.touch()
    return costs


def _replaced(state: HomeState, *commits: str) -> list[Session]:
    """Return the ended sessions that these commits changed or removed, as they were before."""
    changes = state.index.history.replaced_in(SESSIONS, *commits)
    earlier = {old for path, old, _ in changes if old and is_cold(path)}
    return list(filter(None, (state.index.read_past(Session, each, None) for each in earlier)))


def _costs(state: HomeState, sessions: Iterable[Session]) -> _Costs:
    costs: _Costs = defaultdict(dict)
    zone = state.board.config.zone
    for session in sessions:
        for day, spent in spent_by_day(session, zone).items() if not session.is_imported else ():
            _raise_to(costs[day], session.id, spent)
    return costs


def _raise_to(costs: dict[str, Spent], id: str, spent: Spent) -> None:
    if (known := costs.setdefault(id, spent)) != spent:
        costs[id] = Spent(*map(max, known, spent))


def _read(home: Home, day: str) -> dict[str, Spent]:
    costs: dict[str, Spent] = {}
    with suppress(FileNotFoundError), open(home.outside / _FOLDER / day, errors="replace") as file:
        for line in file:
            with suppress(ValueError):  # a line that a full disk cut short
                usd, billed_usd, id = line.split(maxsplit=2)
                if id.endswith(" .\n"):
                    _raise_to(costs, id[:-3], Spent(float(usd), float(billed_usd)))
    return costs


def _append(home: Home, day: str, costs: dict[str, Spent]) -> bool:
    """Append costs to a day's ledger, and return False if the disk is full or read-only.

    The session files still count then.
    """
    if not costs:
        return True
    lines = "".join(f"{each.usd} {each.billed_usd} {id} .\n" for id, each in costs.items())
    try:
        (home.outside / _FOLDER).mkdir(exist_ok=True)
        with open(home.outside / _FOLDER / day, "ab") as file:
            file.write(b"\n" + lines.encode(errors="replace"))
    except OSError:
        return False
    return True
