"""Chooses the number of a new proposal."""

from hermit.model.proposals.proposal import number_in
from hermit.store.layout import PROPOSALS, classify_path
from hermit.store.scan.home_state import HomeState
from hermit.system.git_calls import GitFailed


def next_number(state: HomeState) -> int:
    """Return one more than the highest number ever used, even by a deleted proposal."""
    present = [*(each.id for each in state.proposals.all()), *state.proposals.broken]
    return max([_highest_in_history(state), *(number_in(id) or 0 for id in present)]) + 1


def _highest_in_history(state: HomeState) -> int:
    commit, cache = state.snapshot.head.commit, state.index.cache
    known_at, highest = cache.get("highest proposal") or (None, 0)
    if commit and commit != known_at:
        try:
            numbers = _numbers(state, f"{known_at}..{commit}" if known_at else commit)
        except GitFailed:  # pruned, long after a reset
            numbers = _numbers(state, commit)
        highest = max([highest, *numbers])
        cache.put("highest proposal", (commit, highest))
    return int(highest)


def _numbers(state: HomeState, commits: str) -> list[int]:
    paths = state.index.history.paths_ever_in(PROPOSALS, commits)
    return [number_in(classify_path(path).name) or 0 for path in paths]
