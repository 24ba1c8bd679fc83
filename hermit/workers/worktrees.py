"""Builds the orders for a card's worktree: where it is, what it starts from and merges."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from hermit.model.cards.branches import (
    Branch,
    FailingTest,
    PullRequestOrders,
    WorktreeOrders,
    branch_of,
    slug_of,
)
from hermit.model.cards.card import WORKTREE, Entry
from hermit.model.cards.commit_messages import commit_message
from hermit.model.cards.events import EventType, Stage, Status
from hermit.model.cards.workspace_settings import LandingMethod
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import to_json
from hermit.model.rules.failing_tests import failing_command, refuse_landing_alone
from hermit.model.rules.forge_use import earlier_forges
from hermit.model.secrets.redaction import Redactor
from hermit.model.sessions.session import Session
from hermit.model.settings.forge import ForgeSettings
from hermit.model.text import one_line
from hermit.projects.git.remotes import remotes_of
from hermit.projects.git.repo import Repo, open_project
from hermit.projects.worktrees.saving import current_revision
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState
from hermit.system.programs import python_command


def worktree_root(home: Home) -> Path:
    return home.outside / "worktrees"


def worktree_of(home: Home, entry: Entry) -> Path:
    return worktree_root(home) / slug_of(entry)


def repository_of(state: HomeState, entry: Entry) -> tuple[Repo, str]:
    """Return the repository of a card's project, and the project's path inside that repository."""
    if project := state.board.project_of(entry.card):
        return open_project(project.path)
    if entry.card.project:
        raise Refusal(state.board.projects.unknown(entry.card.project))
    raise Refusal(f"{entry.id} has no project; add `project: DIRECTORY` to state/config.yaml")


def current_revision_of(home: Home, project: Repo, entry: Entry, secrets: Redactor) -> str | None:
    """Return the revision of a card's work as it is now, or None if its branch is gone."""
    return current_revision(project, branch_of(entry), worktree_of(home, entry), secrets)


def orders_for(state: HomeState, entry: Entry) -> WorktreeOrders:
    """Return what a supervisor needs to prepare, save and land a card's worktree.

    Raises `Refusal` if a landing would bring in the work of a parent that is no longer done, or
    only a failing test.
    """
    board, stage = state.board, entry.tally.stage
    if stage is Stage.LAND:
        refuse_landing_alone(entry)
    project, prefix = repository_of(state, entry)
    workspace_settings, parents = (
        board.workspace_settings(entry.card),
        list(ancestors_with_branches(state, entry)),
    )
    finished = [each for each in parents if each.satisfies_children]
    reopened = [each for each in parents if each.is_unlanded and each not in finished]
    if stage is Stage.LAND and reopened:
        cause = f"it would bring in the work of {reopened[0].id}, which is no longer done"
        raise Refusal(f"{cause}; see `hermit card.why {reopened[0].id}`")
    done = (each for each in board.cards.values() if each.status is Status.DONE)
    unlanded = [each for each in done if each.is_unlanded] if stage is Stage.LAND else []
    unlanded = [each for each in unlanded if board.share_project(each, entry)]
    given, summaries = _message_and_summaries(state, entry)

    def described(card: Entry) -> Branch:
        branch = replace(branch_of(card), card=card.id, approved=card.tally.approved)
        if stage is not Stage.LAND:
            return branch
        folder = str(worktree_of(state.home, card))
        message = commit_message(
            _subject(state, card), *_message_and_summaries(state, card), folder
        )
        landing = last_landing(state, card)
        return replace(branch, message=message, landed_as=landing.landed_as if landing else None)

    base, pull_request = _base_and_pull_request(state, entry, parents, project)
    return WorktreeOrders(
        project=str(project.top),
        folder=str(worktree_of(state.home, entry)),
        prefix=prefix,
        branch=described(entry),
        base=base,
        title=_subject(state, entry),
        given_message=given,
        summaries=summaries,
        landing=workspace_settings.landing or LandingMethod.MERGE,
        is_reviewed=bool(entry.card.review or board.reviewer(entry.card)),
        hooks=workspace_settings.hooks is not False,
        parents=() if stage is Stage.REVIEW else tuple(map(described, finished)),
        merge_base=(entry.tally.landing_failed or entry.tally.landed) and stage is Stage.WORK,
        setup=workspace_settings.setup,
        copy=workspace_settings.copy or (),
        reads_only=stage is Stage.REVIEW or entry.card.delivers is not None,
        must_fail=failing_command(board, entry.card) if stage is Stage.WORK else None,
        failing_tests=failing_tests_before(state, entry),
        unlanded=tuple(map(branch_of, unlanded)),
        records=records_in(state.home, project),
        pull_request=pull_request,
    )


def failing_tests_before(state: HomeState, entry: Entry) -> tuple[FailingTest, ...]:
    """Return the failing tests that a card's ancestors have added, and that it must make pass."""
    changes_code = state.board.workspace(entry.card) == WORKTREE and not entry.card.delivers
    if not changes_code and entry.tally.stage is not Stage.LAND:
        return ()
    return tuple(
        FailingTest(branch=branch_of(each), command=command)
        for each in ancestors_with_branches(state, entry)
        if each.is_unlanded and (command := failing_command(state.board, each.card))
    )


def _base_and_pull_request(
    state: HomeState, entry: Entry, parents: list[Entry], repository: Repo
) -> tuple[str, PullRequestOrders | None]:
    """Return a card's base and, if it lands by a pull request, the orders for that."""
    base, project = _base(state, entry, parents, repository), state.board.project_of(entry.card)
    if not (project and state.board.lands_by_pull_request(entry)):
        if base and base != state.board.workspace_settings(entry.card).base:
            base = repository.without_remote(base)  # it was to land by a pull request before
        return base or repository.default_branch(), None
    forge = project.settings.forge
    remotes, base = remotes_of(repository, forge), remote_base(repository, forge, base)
    forges = (
        json.dumps(to_json(f)) for f in (project.forge, *earlier_forges(state.board, project))
    )
    arguments = (str(state.home.root), str(repository.top), base, *forges)
    return base, PullRequestOrders(
        remote=remotes.base,
        push_to=remotes.push,
        pushed=entry.tally.pushed,
        fetch=(*python_command("hermit.forges.fetching"), *arguments),
    )


def remote_base(repository: Repo, forge: ForgeSettings, base: str | None) -> str:
    """Return the base of a pull request as REMOTE/BRANCH. By default it is the remote's own."""
    remote = remotes_of(repository, forge).base
    if base is None:
        default = repository.answer("rev-parse", "--abbrev-ref", f"refs/remotes/{remote}/HEAD")
        base = default or repository.default_branch()
    return f"{remote}/{base.removeprefix(f'{remote}/')}"


def last_landing(state: HomeState, entry: Entry) -> Session | None:
    """Return the session in which a card has landed by itself, if it has."""
    last = next((each for each in reversed(entry.card.log) if each.event is EventType.LANDED), None)
    if not (entry.tally.landed and last and last.session):
        return None
    return state.ended_session(last.session)


def _subject(state: HomeState, entry: Entry) -> str:
    """Return a card's title for a commit. It may hold a value that has become a secret since."""
    return one_line(state.secrets.clean(entry.card.title), 100)


def _message_and_summaries(state: HomeState, entry: Entry) -> tuple[str | None, tuple[str, ...]]:
    """Return the last commit message that the card's worker gave, and its summaries.

    What was said before the card last landed is about work that is in the base. A shell card has
    no summaries: in their place its sessions keep the end of its output.
    """
    since_landed = takewhile(
        lambda event: event.event is not EventType.LANDED, reversed(entry.card.log)
    )
    ids = [
        each.session for each in since_landed if each.event is EventType.CLAIMED and not each.stage
    ]
    newest_first = [session for id in ids if id and (session := state.ended_session(id))]
    given = next(filter(None, (session.commit_message for session in newest_first)), None)
    completed = (each for each in reversed(newest_first) if each.outcome is EventType.COMPLETED)
    has_summaries = state.board.reads_briefs(state.board.assignee(entry.card))
    return given, tuple(each.summary for each in completed if each.summary and has_summaries)


def ancestors_with_branches(state: HomeState, entry: Entry) -> Iterator[Entry]:
    """Yield the card's ancestors that have a branch in its project, the nearest first.

    The search stops at an ancestor that has landed, since all before it is in the base.
    """
    waiting = list(dict.fromkeys(entry.card.parents))
    seen = {entry.id, *waiting}
    for card_id in waiting:
        state.cards.load([card_id])
        parent = state.board.cards.get(card_id)
        is_here = parent is not None and state.board.share_project(parent, entry)
        if parent and is_here and parent.tally.branch:
            yield parent
        if parent and not (is_here and parent.tally.landed):
            waiting += [each for each in parent.card.parents if each not in seen]
            seen.update(parent.card.parents)


def _base(state: HomeState, entry: Entry, parents: list[Entry], project: Repo) -> str | None:
    """Return a card's base: its own, the one that it last had, its parents', or its profile's.

    So a card that has run keeps its base, whatever becomes of the defaults. A parent's base is
    passed over if origin no longer has it, as after a rename.
    """
    of_parents = filter(None, (_last_base(state, each) for each in parents))
    inherited = (base for base in of_parents if not project.has_lost_upstream(base))
    default = state.board.workspace_settings(entry.card).base
    return entry.card.base or _last_base(state, entry) or next(inherited, default)


def _last_base(state: HomeState, entry: Entry) -> str | None:
    """Return the base that a card last had, unless that was in another of the projects."""
    projects, own = state.board.projects, state.board.project_of(entry.card)
    elsewhere = {e.session for e in entry.card.log if projects.get(e.project or "", own) is not own}
    ids = (id for id in reversed(entry.card.sessions) if id not in elsewhere)
    sessions = map(state.ended_session, ids)
    return next((each.base for each in sessions if each and each.fork), None)


def records_in(home: Home, project: Repo) -> tuple[str, ...]:
    """Return the home's `board/` and `state/`, if they are in the project's repository."""
    if home.root != project.top / home.git.prefix:
        return ()
    return tuple(f"{home.git.prefix}{folder}/" for folder in ("board", "state"))
