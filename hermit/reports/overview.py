"""A home at one moment: its cards with their reasons, its problems, and what holds it up."""

from hermit.model import why
from hermit.model.errors import Problem
from hermit.model.why import Explainer, Why
from hermit.store import gate
from hermit.store.presence import Presence
from hermit.store.survey import Survey
from hermit.workers.environment import read_secrets


class Overview:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.board, self.now = survey, survey.board, survey.now
        self.watcher = Presence(survey.home.private).running()
        self.stalls = self._stalls()
        self._explainer = Explainer(self.board, self.now, next(iter(self.stalls), None))

    def why(self, card_id: str) -> Why:
        return self._explainer.why(card_id)

    @property
    def card_problems(self) -> dict[str, Problem]:
        return self._explainer.problems

    def problems(self) -> list[Problem]:
        board = self.board
        found = [*self.card_problems.values(), *board.broken_profiles.values()]
        found += [*board.other_problems, *read_secrets(self.survey.home)[1]]
        return sorted(found, key=lambda problem: (problem.path, problem.line))

    def holds(self) -> list[Why]:
        """All that keeps work from starting, apart from what is in the cards themselves."""
        board, now = self.board, self.now
        holds = [why.paused(board, name, now) for name, p in board.pauses.items() if p.holds(now)]
        if board.other_dispatcher:
            holds.append(why.other_dispatcher(board))
        resting = (name for name, pause in board.profile_pauses.items() if pause.holds(now))
        return [*self.stalls, *holds, *(why.profile_paused(board, name, now) for name in resting)]

    def _stalls(self) -> list[Why]:
        """What keeps the watcher from acting at all."""
        home, stalls = self.survey.home, []
        if self.watcher is None:
            stalls.append(why.no_watcher(self.board.root))
        elif self.watcher.trouble:
            cause = f"the watcher cannot go on: {self.watcher.trouble}"
            stalls.append(Why("watcher_trouble", cause, "hermit doctor"))
        obstacle = gate.obstacle(home, self.survey.snapshot.head) or gate.lasting_index_lock(home)
        if obstacle:
            stalls.append(Why("git_busy", f"{obstacle.cause}, so Hermit waits", obstacle.fix))
        return stalls
