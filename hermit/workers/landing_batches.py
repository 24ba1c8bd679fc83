"""Finds the cards that can land in one batch: those whose checks are the same in every respect."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from hermit.model.cards.card import Entry
from hermit.model.errors import Refusal
from hermit.model.flows.parameters import named_by_commands
from hermit.model.rules.batches import next_batch
from hermit.model.rules.plan import make_plan
from hermit.model.rules.waiting import WaitReason
from hermit.model.settings.profile import Profile, WorkerKind
from hermit.projects.git.hooks import find_hooks
from hermit.projects.git.repo import Repo
from hermit.projects.landing import card_variables
from hermit.projects.worktrees.worktree import base_commit
from hermit.store.scan.home_state import HomeState
from hermit.workers.sandbox.card_access import profile_for_card
from hermit.workers.worktrees import orders_for


class _Settings(NamedTuple):
    """What a card's settings say of its landing's check. It is known without running git."""

    assignee: str
    project: str | None
    verify: str | None
    setup: str | None
    copy: tuple[str, ...]
    hooks: bool
    params: dict[str, str]


class _Surroundings(NamedTuple):
    """The rest of what decides a landing's check."""

    base: str
    failing_tests: frozenset[str]  # the commands
    profile: Profile  # with the network, hosts and paths that hold for the card


def batch_of(state: HomeState, first: Entry) -> list[Entry]:
    """Return the card whose turn it is to land, followed by those that are checked with it."""
    cards, plan = state.board.cards, make_plan(state.board, state.now)
    behind = (id for id, wait in plan.waits.items() if wait.reason is WaitReason.LANDING_BUSY)
    queue = sorted((cards[id] for id in behind if id not in plan.moves), key=lambda e: e.rank)
    surroundings = cache(lambda id: _surroundings(state, cards[id]))
    can_share = cache(lambda: surroundings(first.id) and not _check_asks_for_card(state, first))

    def fits_first(id: str) -> bool:
        if _settings(state, cards[id]) != _settings(state, first):
            return False
        return bool(can_share()) and surroundings(id) == surroundings(first.id)

    waiting = {each.id: each.tally.failed_batch for each in (first, *queue)}
    largest = state.board.config.max_batch_size
    ids = next_batch(
        waiting, fits_first, lambda id: id in cards and cards[id].tally.landed, largest
    )
    return [cards[id] for id in ids]


def _settings(state: HomeState, entry: Entry) -> _Settings:
    board, card = state.board, entry.card
    settings, project = board.workspace_settings(card), board.project_of(card)
    return _Settings(
        assignee=board.assignee(card),
        project=project.name if project else None,
        verify=settings.verify,
        setup=settings.setup,
        copy=settings.copy or (),
        hooks=settings.hooks is not False,
        params=named_by_commands(card),
    )


def _surroundings(state: HomeState, entry: Entry) -> _Surroundings | None:
    """Return the surroundings of a card's check, or None if the card must land alone."""
    board, settings = state.board, _settings(state, entry)
    profile = board.profiles.get(settings.assignee) or Profile(kind=WorkerKind.SHELL)
    if profile.cluster or board.lands_by_pull_request(entry) or entry.card.delivers:
        return None
    try:
        orders = orders_for(state, entry)
    except Refusal:  # its own landing will report that
        return None
    tests = frozenset(each.command for each in orders.failing_tests) - {settings.verify}
    return _Surroundings(orders.base, tests, profile_for_card(state, entry, profile))


def _check_asks_for_card(state: HomeState, entry: Entry) -> bool:
    """Return whether a card's check may read a variable that the check of a batch is not given."""
    try:
        orders, verify = orders_for(state, entry), _settings(state, entry).verify
        project, tests = Repo(Path(orders.project)), (e.command for e in orders.failing_tests)
        commands = " ".join(filter(None, (verify, orders.setup, *tests)))
        if not (commands or (orders.hooks and find_hooks(project, project.top))):
            return False
        if card_variables.are_named_in_scripts(project, orders, commands):
            return True
        base = base_commit(project, orders.base)
        return card_variables.are_named_in_commit(project, base, orders.records)
    except (Refusal, OSError):  # its own landing will report that
        return True
