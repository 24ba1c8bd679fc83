"""Records that a card's pull request was merged or closed, and clears away a merged branch."""

from contextlib import suppress

from hermit.actions.cards.carried import note_carried
from hermit.actions.commands import change
from hermit.cleanup.worktrees import FinishedWorktree, remove_if_saved
from hermit.forges.base import Declined, PullRequest
from hermit.forges.poll import Poll, current
from hermit.model.cards.branches import Branch, branch_of
from hermit.model.cards.card import Entry
from hermit.model.cards.events import WATCHER, Event, EventType, Stage, Status
from hermit.projects.git.repo import Repo
from hermit.projects.git.tree_merge import merge_commits
from hermit.projects.landing.pull_branch import published_tips
from hermit.projects.worktrees.own_work import UnlandedWork
from hermit.projects.worktrees.worktree import find_tip
from hermit.store.transaction.draft import Draft
from hermit.workers.worktrees import worktree_of

_WITH_THE_OPERATOR = (Status.TRIAGE, Status.BLOCKED, Status.REVIEW)


def base_has(repo: Repo, tip: str, commit: str) -> bool:
    """Return whether the base at `tip` has all of a commit's work, however it got there."""
    fork = repo.answer("merge-base", tip, commit)
    if fork is None or fork in (commit, tip):
        return fork == commit
    has_all = merge_commits(repo, tip, commit) == (repo.tree(tip), {})
    return has_all and repo.tree(fork) != repo.tree(commit)


def record_merge(poll: Poll, seen: Entry, pull: PullRequest, base: str) -> None:
    """Mark a card as landed. Work of it that was not in the pull request stays on its branch."""
    repo, branch = poll.repo, branch_of(seen)
    merged = _merged_tip(poll, seen, pull)
    if merged:
        repo.update_refs(UnlandedWork(repo, branch, base, merged).landing_records([branch.slug]))
    tip = find_tip(repo, branch)
    has_more = bool(tip and tip != merged and UnlandedWork(repo, branch, base, tip).files)
    # First, since no poll looks at the card again once it has landed.
    if seen.waits_on_forge and not has_more:
        _remove_local(poll, seen, branch)
    if seen.tally.follows_pull_request:
        _remove_remote(poll, branch, pull)

    def work(draft: Draft) -> None:
        entry = current(draft, seen)
        if entry is None or not entry.is_on_forge:
            return
        text, now = f"{pull.url} was merged", draft.now
        events = [Event(at=now, event=EventType.LANDED, by=WATCHER, to=Status.DONE, text=text)]
        if has_more:
            text = "its branch has work that was not in the pull request"
            more = Event(at=now, event=EventType.EDITED, by=WATCHER, branch=branch.name, text=text)
            events.append(more)
        landings = (each for each in reversed(draft.state.sessions_of(entry)) if each.head)
        landing = next((each for each in landings if each.tip == merged), None)
        entry = draft.log(entry, *events)
        if landing:
            note_carried(draft, entry, landing)

    change(poll.home, work)


def _merged_tip(poll: Poll, entry: Entry, pull: PullRequest) -> str | None:
    """Return the card's own tip whose work was merged, if this repository knows it."""
    repo, tips = poll.repo, published_tips(poll.repo, branch_of(entry))
    if not repo.commit(pull.commit):
        poll.remote.fetch_pull_request(pull.id)
    made = (each.head for each in reversed(entry.card.log) if each.head in tips)
    last = next((each for each in made if each and repo.contains(pull.commit, each)), None)
    last = last or entry.tally.pushed or ""  # someone has rewritten the branch
    return tips.get(last) or repo.commit(last)


def _remove_local(poll: Poll, entry: Entry, branch: Branch) -> None:
    """Remove a card's worktree and branch, unless the worktree has something that is not saved."""
    folder, repo = worktree_of(poll.home, entry), poll.repo
    if folder.exists():
        worktree = FinishedWorktree(poll.project.path, folder, branch, len(entry.card.log))
        remove_if_saved(poll.home, worktree)
    if (tip := repo.commit(branch.ref)) and not repo.checkouts_of(branch.ref):
        repo.update_refs(f"update {branch.marker} {tip}\ndelete {branch.ref} {tip}\n")


def _remove_remote(poll: Poll, branch: Branch, pull: PullRequest) -> None:
    if poll.repo.commit(f"refs/remotes/{poll.remote.names.push}/{branch.name}") == pull.commit:
        with suppress(Declined):  # the forge may protect it, which does no harm
            poll.remote.delete(branch.name, pull.commit)


def record_closing(poll: Poll, seen: Entry, pull: PullRequest) -> None:
    """Block a card whose pull request was closed without a merge.

    A card that waits for the operator already stays where it is, so that reopening the pull request
    cannot release it.
    """

    def closed(draft: Draft, entry: Entry) -> list[Event]:
        event = Event(
            at=draft.now,
            event=EventType.PULL_REQUEST_CLOSED,
            by=WATCHER,
            to=None if entry.status in _WITH_THE_OPERATOR else Status.BLOCKED,
            stage=Stage.LAND if entry.status is Status.DONE else None,
            text=f"{pull.url} was closed without a merge",
        )
        return [event] if entry.is_on_forge else []

    poll.log(seen, closed)


def record_reopening(poll: Poll, seen: Entry) -> None:
    """Follow a pull request that is open again, and release its card if the closing blocked it."""

    def reopened(draft: Draft, entry: Entry) -> list[Event]:
        arrival = entry.tally.arrival
        is_blocked = arrival is not None and arrival.event is EventType.PULL_REQUEST_CLOSED
        kind, to = EventType.PULL_REQUEST_REOPENED, Status.TODO if is_blocked else None
        event = Event(at=draft.now, event=kind, by=WATCHER, to=to)
        return [event] if entry.tally.pull_request_closed else []

    poll.log(seen, reopened)
