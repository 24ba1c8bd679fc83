"""Explains why a routine or a watch has no effect although its file is valid."""

from hermit.model.cards.card import Card
from hermit.model.cards.events import HUMAN
from hermit.model.errors import did_you_mean
from hermit.store.local.watcher_status import WatcherStatusFiles
from hermit.store.scan.home_state import HomeState
from hermit.system.terminal import Terminal


def is_watched(state: HomeState) -> bool:
    """Return whether this clone dispatches, and has a watcher that stays up when idle."""
    watcher = WatcherStatusFiles(state.home.private).running()
    return not (watcher is None or watcher.until_idle or state.board.other_dispatcher)


def not_watched_lines(state: HomeState, terminal: Terminal) -> list[str]:
    """Return why nothing happens on a schedule here: another dispatcher, or no watcher."""
    if other := state.board.other_dispatcher:
        return terminal.wrap(f"This clone does not dispatch. {other} does, and keeps the counts.")
    if not is_watched(state):
        return ["No watcher is running.", *terminal.fix("hermit watcher.start", "  ")]
    return []


def not_running_lines(state: HomeState, terminal: Terminal) -> list[str]:
    """Return why no routine or watch runs here: another dispatcher, no watcher or a pause."""
    paused = ["The home is paused.", *terminal.fix("hermit status", "  ")]
    return not_watched_lines(state, terminal) or (paused if state.board.pause(state.now) else [])


def assignee_lines(state: HomeState, card: Card, terminal: Terminal) -> list[str]:
    """Return a warning if the card of a routine or a watch names an unknown profile."""
    board = state.board
    name = board.assignee(card)
    if name == HUMAN or name in board.profiles or name in board.broken_profiles:
        return []
    cause = f"its cards will wait, since there is no profile {name}"
    return terminal.wrap(cause + did_you_mean(name, board.profiles), "    ")
