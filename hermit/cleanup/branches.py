"""The rule for branches: one goes once its card is archived and all its work has landed.

If the base no longer shows all that the branch holds, as after a reset, it is announced first.
"""

from collections.abc import Iterator
from functools import partial

from hermit.cleanup.candidates import IN_USE, Candidate, Verdict, cards_by_slug, require_unmoved
from hermit.model.cards.branches import MARKERS, branch_of
from hermit.model.cards.card import Entry
from hermit.model.cards.events import EventType, Status
from hermit.model.errors import Refusal
from hermit.projects.git.repo import Repo, open_project
from hermit.projects.landing.pull_branch import published_tips
from hermit.projects.worktrees.own_work import UnlandedWork
from hermit.projects.worktrees.worktree import find_tip, lock_of
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState
from hermit.system import locks
from hermit.workers.worktrees import worktree_of


def candidates(state: HomeState) -> Iterator[Candidate]:
    """Yield the branches of archived cards, unless they are left to the clone that dispatches."""
    board = state.board
    if board.other_dispatcher:
        return
    for project in board.projects.values():
        try:
            repository = open_project(project.path)[0]
        except Refusal:
            continue  # `doctor` reports it, and each card that needs it
        markers = set(repository.text("for-each-ref", "--format=%(refname)", MARKERS).split())
        slugs = (each.removeprefix(f"{MARKERS}/").rpartition("-")[0] for each in markers)
        for entry in cards_by_slug(state, slugs).values():
            is_over = entry.status is Status.ARCHIVED and not board.is_being_edited(entry.id)
            is_here = is_over and branch_of(entry).marker in markers
            if is_here and board.project_of(entry.card) is project:
                yield from _examine(state, repository, entry)


def _examine(state: HomeState, project: Repo, entry: Entry) -> Iterator[Candidate]:
    branch = branch_of(entry)
    found = partial(Candidate, "branch", branch.name)
    if entry.is_unlanded:
        if project.commit(branch.ref):
            yield found(Verdict.KEEP, "its card was archived before it landed")
        return
    base = next((each.base for each in reversed(state.sessions_of(entry)) if each.base), None)
    tip = find_tip(project, branch)
    if not (base and tip) or project.checkouts_of(branch.ref):
        return
    if not any(project.commits(f"refs/heads/{base}", f"refs/remotes/{base}")):
        yield found(Verdict.KEEP, f"its base, {base}, is gone")
        return
    work, remove = UnlandedWork(project, branch, base, tip), partial(_remove, state.home, project)
    if work.commits:
        yield found(Verdict.KEEP, f"it has commits that have not landed on {base}")
    elif _base_has_everything(state, entry, work):
        yield found(Verdict.REMOVE, "it has landed", partial(remove, entry, tip))
    else:
        reason = f"it has landed, but {base} does not have the same commits"
        yield found(Verdict.ANNOUNCE, reason, partial(remove, entry, tip), tip)


def _base_has_everything(state: HomeState, entry: Entry, work: UnlandedWork) -> bool:
    """Return whether the base, as it is now, has all the work that deleting a branch would drop.

    That is each of its landings, all that it took from the base, and every commit besides.
    """
    project, branch = work.git, branch_of(entry)
    landed_tips, landed_as = _landings(state, project, entry)
    taken = project.text("for-each-ref", "--format=%(objectname)", f"{branch.records}/taken")
    once_on_base = {*landed_as, *taken.split(), *work.newly_taken}
    covered = [f"^{commit}" for commit in (*landed_tips, *landed_as)]

    def base_has(commit: str, *filters: str) -> bool:
        """Return whether the base has a commit and its ancestors, or rebased copies of them."""
        missing = ("rev-list", "--cherry-pick", "--right-only", "--max-count=1")
        return project.answer(*missing, f"{work.base}...{commit}", *filters, "--") == ""

    return all(base_has(commit, "--no-merges") for commit in once_on_base) and all(
        base_has(commit, *covered) for commit in (work.tip, branch.marker)
    )


def _landings(state: HomeState, project: Repo, entry: Entry) -> tuple[list[str], list[str]]:
    """Return the tips of a card's branch that have landed, and the commits that they landed as.

    A merged pull request has only a tip, since the forge keeps its commits. A landing of which
    nothing is known, such as one inside another card's, also casts doubt on the later tips.
    """
    tips: list[str] = []
    landed_as: list[str] = []
    pushed, is_open, are_all_known = None, False, True
    for event in entry.card.log:
        if event.event is EventType.PUSHED:
            pushed, is_open = event.head, True
        elif event.event in (EventType.PULL_REQUEST_CLOSED, EventType.PULL_REQUEST_REOPENED):
            is_open = event.event is EventType.PULL_REQUEST_REOPENED
        elif event.event is EventType.LANDED:
            session, tip = state.ended_session(event.session) if event.session else None, None
            if session and session.landed_as:
                tip = session.tip
                landed_as.append(session.landed_as)
            elif pushed and is_open and not event.session:
                tip = published_tips(project, branch_of(entry)).get(pushed, pushed)
            are_all_known, pushed = are_all_known and tip is not None, None
            if tip and are_all_known:
                tips.append(tip)
    return tips, landed_as


def _remove(home: Home, project: Repo, entry: Entry, tip: str) -> None:
    """Delete a branch with Hermit's records of it, unless it has moved on from `tip`."""
    branch, lock = branch_of(entry), lock_of(worktree_of(home, entry))
    lock.parent.mkdir(exist_ok=True)
    with locks.locked(lock, 1.0, busy=Refusal(IN_USE)):
        require_unmoved(home, entry.path)
        records = project.text("for-each-ref", "--format=delete %(refname)", branch.records)
        # Of a merged pull request, only the records are left.
        orders = [f"delete {branch.ref} {tip}"] if project.commit(branch.ref) else []
        orders += [f"delete {branch.marker}", *records.splitlines()]
        project.update_refs("".join(f"{each}\n" for each in orders))
