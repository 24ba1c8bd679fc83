"""How much of each subscription is used, as its CLI last said. The next session says it again."""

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
    windows: dict[str, tuple[UsageWindow, ...]] = key(
        MapOf(ListOf(Nested(UsageWindow))), "By kind.", {}
    )


def windows_by_kind(
    home: Home, board: Board, *ended: Session
) -> dict[str, tuple[UsageWindow, ...]]:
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
    private_records.save(_Reported(windows=windows), _file(home))


def _file(home: Home) -> Path:
    return home.private / "subscriptions.json"
