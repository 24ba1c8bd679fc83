"""Remembers how much of each subscription is used, as its agent's CLI last reported it."""

from pathlib import Path

from hermit.model.board import Board
from hermit.model.fields.field_types import ListOf, MapOf, Nested, key
from hermit.model.fields.records import record
from hermit.model.money.usage import UsageWindow
from hermit.model.sessions.session import Session
from hermit.store.home import Home
from hermit.store.local import private_records


@record
class _Reported:
    """The usage windows that each kind of agent last reported."""

    windows: dict[str, tuple[UsageWindow, ...]] = key(
        MapOf(ListOf(Nested(UsageWindow))), "By kind.", {}
    )


def windows_by_kind(
    home: Home, board: Board, *ended: Session
) -> dict[str, tuple[UsageWindow, ...]]:
    """Return each kind of agent's latest usage windows, from the saved ones and from sessions."""
    kept = private_records.load(_Reported, _file(home)) or _Reported()
    windows = kept.windows | board.windows
    for session in (*board.live.values(), *ended):
        if session.windows and (profile := board.profiles.get(session.profile)):
            both = (*windows.get(profile.kind, ()), *session.windows)
            # Use only grows until a reset, so the order of the reports does not matter.
            in_order = sorted(both, key=lambda window: (window.resets_at, window.used))
            windows[profile.kind] = tuple({each.name: each for each in in_order}.values())
    return windows


def remember(home: Home, windows: dict[str, tuple[UsageWindow, ...]]) -> None:
    """Save the usage windows. If they are lost, the next session reports them again."""
    private_records.save(_Reported(windows=windows), _file(home))


def _file(home: Home) -> Path:
    return home.private / "subscriptions.json"
