"""Gives the operator a card's workspace to run or edit, and makes it again if it was removed."""

import os
import shlex
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from hermit.model.cards.branches import branch_of
from hermit.model.cards.card import SCRATCH, Entry
from hermit.model.cards.events import EventType, Status
from hermit.model.errors import Refusal
from hermit.projects.worktrees import merging, saving
from hermit.projects.worktrees.own_work import UnlandedWork, record_taken
from hermit.projects.worktrees.worktree import Worktree, claim_branch, lock_of
from hermit.store.scan.home_state import HomeState
from hermit.system.locks import locked
from hermit.workers import workspaces
from hermit.workers.secrets import code_redactor
from hermit.workers.worktrees import repository_of, worktree_of


class Opened(NamedTuple):
    """A card's workspace, with what the operator should know about it."""

    path: Path
    branch: str | None = None
    conflicts: Sequence[str] = ()  # the files of a merge that is open there
    notes: Sequence[str] = ()


@contextmanager
def opened(state: HomeState, entry: Entry, *, merge: bool = False) -> Iterator[Opened]:
    """Yield a card's workspace. During the block no worker starts in a worktree, and none lands.

    The base is merged in with `merge`, or if a conflict with it has blocked the card.
    """
    id, sessions = shlex.quote(entry.id), state.sessions_of(entry)
    if entry.tally.open_session:
        raise Refusal(f"{entry.id} is running; first stop it with `hermit card.block {id}`")
    if not sessions:
        raise Refusal(f"{entry.id} {entry.why_no_session}; see `hermit card.why {id}`")
    base = next((each.base for each in reversed(sessions) if each.base), None)
    if base is None:
        if state.board.workspace(entry.card) == SCRATCH:
            workspaces.restore_scratch(state, entry)
        yield Opened(workspaces.prepare(state.home, state.board, entry))
        return
    folder = worktree_of(state.home, entry)
    folder.parent.mkdir(parents=True, exist_ok=True)
    busy = Refusal(f"the worktree {folder} is in use; see `hermit card.why {id}`")
    with locked(lock_of(folder), 10.0, busy=busy, waiting_for="whatever uses the worktree"):
        yield _worktree(state, entry, folder, base, merge=merge or _is_in_conflict(entry))


def _is_in_conflict(entry: Entry) -> bool:
    arrival = entry.tally.arrival
    is_conflict = arrival is not None and arrival.event is EventType.CONFLICT
    return is_conflict and entry.status is Status.BLOCKED and entry.tally.landing_failed


def _worktree(state: HomeState, entry: Entry, folder: Path, base: str, *, merge: bool) -> Opened:
    (repository, prefix), branch = repository_of(state, entry), branch_of(entry)
    if entry.is_unlanded and not repository.commit(branch.marker):
        raise Refusal(f"{repository.top} has no branch {branch.name}; open it where it has run")
    notes, was_there = list[str](), folder.exists()
    claim_branch(repository, branch, base)
    tree = Worktree.open(repository, folder, branch, notes)
    tree.mark_opened()
    settings = state.board.workspace_settings(entry.card)
    if not was_there and (settings.setup or settings.copy):
        # They may run what the worker wrote, and here no sandbox would confine that.
        steps = [f"copy {', '.join(settings.copy)}"] if settings.copy else []
        steps += [f"run: {settings.setup}"] if settings.setup else []
        notes.append(f"It was made again, and is not set up. To run it, {', and '.join(steps)}")
    if not merging.unmerged_files(tree.git):
        if merge:
            saving.latest_tip(repository, branch, folder, code_redactor(state, entry), base)
        work = UnlandedWork(repository, branch, base)
        if merge:
            record_taken(repository, branch, [work.merge_target])
            merging.open_conflict(tree, base, work.merge_target, [])
        elif entry.is_unlanded and work.merged.conflicts:
            notes.append(f"It conflicts with {base}. To resolve that here, add --merge.")
    return Opened(folder / prefix, branch.name, merging.unmerged_files(tree.git), notes)


def opening_lines(entry: Entry, place: Opened) -> list[str]:
    """Return what to tell the operator about an opened workspace."""
    id, lines = shlex.quote(entry.id), list(place.notes)
    if place.conflicts:
        lines.append(f"A merge is open. Resolve {', '.join(place.conflicts[:20])}, and commit.")
    if place.branch and not entry.tally.landed:
        then = "card.unblock" if entry.status is Status.BLOCKED else "card.land"
        lines.append(f"After an edit: hermit card.diff {id}, and then hermit {then} {id}")
    return lines


def run_in_terminal(command: Sequence[str], directory: str, env: Mapping[str, str]) -> int:
    """Run a program in this terminal, and return its exit status.

    While it runs, Ctrl-C goes to it and does not stop Hermit.
    """
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.call(command, cwd=directory, env={**env, "PWD": directory})
    finally:
        signal.signal(signal.SIGINT, before)


def run_shell(place: Opened) -> None:
    """Run the user's shell in a workspace, until they leave it."""
    run_in_terminal([os.environ.get("SHELL") or "/bin/sh"], str(place.path), os.environ)
