"""A home at one moment: its cards with their reasons, its problems, and what holds it up."""

from collections.abc import Mapping, Sequence

from hermit.model.cards.card import Entry
from hermit.model.cards.events import Status
from hermit.model.errors import Problem
from hermit.model.fields.time_format import roughly
from hermit.model.notice import Notice
from hermit.model.rules import why
from hermit.model.rules.waiting import WaitReason
from hermit.model.rules.why import Explainer, Why
from hermit.store.git import git_busy
from hermit.store.installed_packs import problems_in_packs
from hermit.store.local import outbox, sync_state
from hermit.store.local.watcher_status import Presence
from hermit.store.operator_notes import problems_in_notes
from hermit.store.pages import problems_in_pages
from hermit.store.scan.home_state import HomeState
from hermit.workers.environment import read_secrets

_MAY_NEED_OPERATOR = (
    Status.BLOCKED,
    Status.REVIEW,
    Status.DONE,
    Status.TRIAGE,
    Status.TODO,
    Status.READY,
    Status.RUNNING,
)


class Overview:
    """Of a survey from the `past`, it knows only what git does."""

    def __init__(self, state: HomeState, *, past: bool = False) -> None:
        self.state, self.board, self.now = state, state.board, state.now
        self.past = past
        self.watcher = None if past else Presence(state.home.private).running()
        self.stalls = [] if past else self._stalls()
        self._explainer = Explainer(self.board, self.now, next(iter(self.stalls), None))

    def why(self, card_id: str) -> Why:
        return self._explainer.why(card_id)

    def why_in_full(self, card_id: str) -> Why:
        """For a card that is shown without the top of the board."""
        reason = self.why(card_id)
        if not self.board.other_dispatcher or reason.code == WaitReason.OTHER_DISPATCHER:
            return reason
        elsewhere = why.other_dispatcher(self.board, self.now).cause
        return reason._replace(cause=f"{reason.cause} ({elsewhere})")

    @property
    def card_problems(self) -> dict[str, Problem]:
        return self._explainer.problems

    def problems(self) -> list[Problem]:
        board = self.board
        found = [*self.card_problems.values(), *board.broken_profiles.values()]
        found += board.other_problems
        found += [] if self.past else read_secrets(self.state.home)[1]
        found += problems_in_notes(self.state)
        found += [] if self.past else problems_in_pages(self.state)
        found += [] if self.past else problems_in_packs(self.state)
        return sorted(found, key=lambda problem: (problem.path, problem.line))

    def notices(self) -> list[Notice]:
        """Without those that repeat what is shown anyway, or belong to a chat."""
        waiting = [] if self.past else outbox.notices(self.state.home)
        return [each for each in waiting if not (each.topic.is_standing or each.to)]

    def needing_operator(self, groups: Mapping[Status, Sequence[Entry]]) -> list[tuple[Entry, Why]]:
        """Questions come first. A card with a problem is left to the list of problems."""
        return [
            (entry, reason)
            for status in _MAY_NEED_OPERATOR
            for entry in groups[status]
            if entry.id not in self.card_problems and (reason := self.why(entry.id)).needs_operator
        ]

    def holds(self) -> list[Why]:
        """All that keeps work from starting, apart from what is in the cards themselves."""
        board, now = self.board, self.now
        holds = [why.paused(board, name, now) for name, p in board.pauses.items() if p.holds(now)]
        if board.other_dispatcher:
            holds.append(why.other_dispatcher(board, now))
        holds += [] if self.past else filter(None, (self.sync_trouble(), self.unapproved()))
        holds += filter(None, (why.share_kept(board, name, now) for name in board.profiles))
        resting = (name for name, pause in board.profile_pauses.items() if pause.holds(now))
        return [*self.stalls, *holds, *(why.profile_paused(board, name, now) for name in resting)]

    def sync_trouble(self) -> Why | None:
        state = sync_state.stored(self.state.home)
        if not (state.code and state.failing_since):
            return None
        since = roughly(self.now - state.failing_since)
        return Why(state.code, f"sync fails, first {since} ago: {state.cause}", state.fix)

    def unapproved(self) -> Why | None:
        waiting = sorted(self.state.unapproved.waiting)
        return why.unapproved(waiting) if waiting else None

    def _stalls(self) -> list[Why]:
        """What keeps the watcher from acting at all."""
        home, stalls = self.state.home, []
        if self.watcher is None:
            stalls.append(why.no_watcher(self.board.root))
        elif self.watcher.trouble:
            cause = f"the watcher cannot go on: {self.watcher.trouble}"
            stalls.append(Why("watcher_trouble", cause, "hermit doctor"))
        elif (presence := Presence(home.private)).is_silent():
            silence = roughly(self.now.timestamp() - presence.last_beat())
            cause = f"the watcher has been silent for {silence}, and may be hung"
            stalls.append(Why("watcher_hung", cause, "hermit watcher.start"))
        obstacle = git_busy.obstacle(home, self.state.snapshot.head) or git_busy.lasting_index_lock(
            home
        )
        if obstacle:
            stalls.append(Why("git_busy", f"{obstacle.cause}, so Hermit waits", obstacle.fix))
        return stalls
