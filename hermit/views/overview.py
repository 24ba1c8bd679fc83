"""Gathers what the board and the status show: reasons for waiting, problems and holds."""

from collections.abc import Mapping, Sequence

from hermit.model.cards.card import Entry
from hermit.model.cards.events import WAITING, EventType, Status
from hermit.model.errors import Problem
from hermit.model.fields.time_format import rough_duration
from hermit.model.money.budget import AUTHORITY
from hermit.model.notice import Notice, Topic
from hermit.model.rules import why
from hermit.model.rules.same_work import is_checked
from hermit.model.rules.waiting import WaitReason
from hermit.model.rules.why import Explainer, Why
from hermit.store.git import git_busy
from hermit.store.installed_packs import problems_in_packs
from hermit.store.local import outbox, sync_state
from hermit.store.local.watcher_status import WatcherStatusFiles
from hermit.store.operator_notes import problems_in_notes
from hermit.store.pages import problems_in_pages
from hermit.store.scan.home_state import HomeState
from hermit.views.forge_view import ForgeNews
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
    """A home at one moment: why each card waits, and the home's problems and holds.

    With `past`, the state was read from an old commit, and whatever git does not record, such as
    the watcher and the outbox, is left out.
    """

    def __init__(self, state: HomeState, *, past: bool = False) -> None:
        self.state, self.board, self.now = state, state.board, state.now
        self.past = past
        self.watcher = None if past else WatcherStatusFiles(state.home.private).running()
        self.stalls = [] if past else self._stalls()
        self._forges, stall = ForgeNews(state), next(iter(self.stalls), None)
        on_forge = (lambda entry: None) if past else self._forges.of_card
        self._explainer = Explainer(self.board, self.now, stall, on_forge)

    def why(self, card_id: str) -> Why:
        """Return the reason why a card has its status."""
        return self._explainer.why(card_id)

    def why_in_full(self, card_id: str) -> Why:
        """Return a card's reason, with what only a view of that one card has room for.

        That is the answers that its question offers, why it is not up to date, and that another
        clone dispatches.
        """
        reason, entry = self.why(card_id), self.board.cards.get(card_id)
        arrival = entry.tally.arrival if entry and entry.is_asking else None
        asking = self.state.ended_session(arrival.session or "") if arrival else None
        if asking and reason.code == EventType.BLOCKED:
            reason = reason._replace(options=asking.options)
        if entry and (entry.card.sources or entry.card.targets) and not self.past:
            reason = reason._replace(cause=reason.cause + self._up_to_date_text(entry))
        if not self.board.other_dispatcher or reason.code == WaitReason.OTHER_DISPATCHER:
            return reason
        elsewhere = why.other_dispatcher(self.board, self.now).cause
        return reason._replace(cause=f"{reason.cause} ({elsewhere})")

    def _up_to_date_text(self, entry: Entry) -> str:
        """Say what has changed since a card's last success: now, or when its worker started."""
        from hermit.workers.up_to_date import Check

        parents = map(self.board.cards.get, entry.card.parents)
        is_next = entry.status in WAITING and all(p and p.satisfies_children for p in parents)
        if is_next and is_checked(entry):
            changes = Check(self.state, entry).verdict().changes
            return f". It must run, since {changes}" if changes else ". It is up to date so far"
        sessions = filter(None, map(self.state.session, entry.card.work_sessions[-1:]))
        outdated = next((each.outdated for each in sessions), None)
        return f". It had to run, since {outdated}" if outdated and not entry.is_up_to_date else ""

    @property
    def card_problems(self) -> dict[str, Problem]:
        return self._explainer.problems

    def problems(self) -> list[Problem]:
        """Return the problems in all the home's files, sorted by path and line."""
        board = self.board
        found = [*self.card_problems.values(), *board.broken_profiles.values()]
        found += board.other_problems
        found += [] if self.past else read_secrets(self.state.home)[1]
        found += problems_in_notes(self.state)
        found += [] if self.past else problems_in_pages(self.state)
        found += [] if self.past else problems_in_packs(self.state)
        return sorted(found, key=lambda problem: (problem.path, problem.line))

    def notices(self) -> list[Notice]:
        """Return the outbox's notices, except a chat's and those that repeat the board.

        A notice of the budget's pause is left out once that has ended, even if no watcher has run.
        """
        waiting = [] if self.past else outbox.notices(self.state.home)
        pause = self.board.pauses.get(AUTHORITY)
        if not (pause and pause.holds(self.now)):
            waiting = [each for each in waiting if each.topic is not Topic.BUDGET_PAUSE]
        return [each for each in waiting if not (each.topic.is_about_board_state or each.to)]

    def needing_operator(self, groups: Mapping[Status, Sequence[Entry]]) -> list[tuple[Entry, Why]]:
        """Return the cards in `groups` that wait for the operator, each with its reason.

        Blocked cards come first. A card with a problem is left to the list of problems.
        """
        return [
            (entry, reason)
            for status in _MAY_NEED_OPERATOR
            for entry in groups[status]
            if entry.id not in self.card_problems and (reason := self.why(entry.id)).needs_operator
        ]

    def holds(self) -> list[Why]:
        """Return everything that keeps work from starting, apart from the cards themselves."""
        board, now = self.board, self.now
        holds = [why.paused(board, name, now) for name, p in board.pauses.items() if p.holds(now)]
        if board.other_dispatcher:
            holds.append(why.other_dispatcher(board, now))
        holds += [] if self.past else filter(None, (self.sync_trouble(), self.unapproved()))
        holds += [] if self.past else self._forges.troubles()
        holds += filter(
            None,
            (
                why.share_used_up(board, name, now, each.usual_model)
                for name, each in board.profiles.items()
            ),
        )
        paused = (name for name, pause in board.profile_pauses.items() if pause.holds(now))
        return [*self.stalls, *holds, *(why.profile_paused(board, name, now) for name in paused)]

    def sync_trouble(self) -> Why | None:
        """Return the hold that describes a failing sync, if sync is failing."""
        state = sync_state.stored(self.state.home)
        if not (state.code and state.failing_since):
            return None
        since = rough_duration(self.now - state.failing_since)
        return Why(state.code, f"sync fails, first {since} ago: {state.cause}", state.fix)

    def unapproved(self) -> Why | None:
        """Return the hold for pulled files that wait for approval, if there are any."""
        waiting = sorted(self.state.unapproved.waiting)
        return why.unapproved(waiting) if waiting else None

    def _stalls(self) -> list[Why]:
        """Return what stops all work: a missing, failing or hung watcher, or a busy git."""
        home, stalls = self.state.home, []
        if self.watcher is None:
            stalls.append(why.no_watcher(self.board.root))
        elif self.watcher.trouble:
            cause = f"the watcher cannot go on: {self.watcher.trouble}"
            stalls.append(Why("watcher_trouble", cause, "hermit doctor"))
        elif (presence := WatcherStatusFiles(home.private)).is_silent():
            silence = rough_duration(self.now.timestamp() - presence.last_beat())
            cause = f"the watcher has been silent for {silence}, and may be hung"
            stalls.append(Why("watcher_hung", cause, "hermit watcher.start"))
        obstacle = git_busy.obstacle(home, self.state.snapshot.head) or git_busy.lasting_index_lock(
            home
        )
        if obstacle:
            stalls.append(Why("git_busy", f"{obstacle.cause}, so Hermit waits", obstacle.fix))
        return stalls
