"""The rule for branches: one goes once its card is archived and all its work has landed.

If the base no longer shows that work, as after a reset, the branch is announced first.
"""

from collections.abc import Iterator
from functools import partial

from hermit.cleanup.candidates import IN_USE, Candidate, Verdict, cards_by_slug, require_unmoved
from hermit.model.cards.branches import MARKERS, branch_of
from hermit.model.cards.card import Entry
from hermit.model.cards.events import Status
from hermit.model.errors import Refusal
from hermit.projects.git.repo import Repo, open_project
from hermit.projects.worktrees.own_work import UnlandedWork
from hermit.projects.worktrees.worktree import find_tip, lock_of
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState
from hermit.system import locks
from hermit.workers.worktrees import last_landing, worktree_of


def candidates(state: HomeState) -> Iterator[Candidate]:
    """Yield the branches of archived cards."""
    board = state.board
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
    landing = last_landing(state, entry)
    landed_as = (landing and landing.landed_as) or tip
    if work.commits:
        yield found(Verdict.KEEP, f"it has commits that have not landed on {base}")
    elif entry.tally.pull_request or _has_changes_of(project, work.base, landed_as):
        yield found(Verdict.REMOVE, "it has landed", partial(remove, entry, tip))
    else:
        reason = f"it has landed, but {base} does not have the same commits"
        yield found(Verdict.ANNOUNCE, reason, partial(remove, entry, tip), tip)


def _has_changes_of(project: Repo, base: str, commit: str) -> bool:
    """Return whether the base has a commit with all its ancestors, or rebased copies of them."""
    missing = ("--cherry-pick", "--right-only", "--no-merges", "--max-count=1")
    return project.answer("rev-list", *missing, f"{base}...{commit}", "--") == ""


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
