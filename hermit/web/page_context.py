"""Holds one reading of the home, which the dashboard's pages share until a file changes."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from hermit.model.cards.card import Entry
from hermit.model.cards.events import OPERATOR, Status
from hermit.model.home_names import NESTED_NAMES
from hermit.model.rules.why import Why
from hermit.store.scan.home_state import HomeState
from hermit.views.board_view import CardFilter, selected
from hermit.views.overview import Overview

Query = Mapping[str, str]
Context = dict[str, Any]  # what a template is given


class PageContext:
    """One reading of the home, with the facts that every page of the dashboard shows."""

    def __init__(self, state: HomeState, changes: int) -> None:
        self.state, self.board, self.now = state, state.board, state.now
        self.changes = changes  # how many the feed had counted before this scan
        self.overview = Overview(state)
        self.holds = self.overview.holds()
        self.problems = self.overview.problems()
        self.proposals = state.proposals.open

    @cached_property
    def columns(self) -> dict[Status, list[Entry]]:
        return selected(self.board, CardFilter())

    @cached_property
    def waiting(self) -> list[tuple[Entry, Why]]:
        return self.overview.needing_operator(self.columns)

    @property
    def needs(self) -> int:
        """Return how many cards, proposals and problems wait for the operator."""
        return len(self.waiting) + len(self.proposals) + len(self.problems)

    @property
    def name(self) -> str:
        root = self.state.home.root
        return root.parent.name if root.name in NESTED_NAMES else root.name

    @property
    def is_paused_by_you(self) -> bool:
        pause = self.board.pauses.get(OPERATOR)
        return pause is not None and pause.holds(self.now)

    @property
    def busy_workers(self) -> int:
        return sum(not session.is_chat for session in self.board.live.values())
