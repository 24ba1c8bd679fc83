"""The steps that a session in a worktree and a landing have in common."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hermit.model.cards.branches import WorktreeOrders
from hermit.model.cards.events import EventType
from hermit.model.errors import Refusal
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Ending
from hermit.model.text import head
from hermit.projects.git.repo import Repo, open_project
from hermit.projects.worktrees import preparation, untracked_files
from hermit.projects.worktrees.untracked_files import SortedFiles, is_still_installed
from hermit.projects.worktrees.worktree import Worktree
from hermit.supervisor.checks import run_check
from hermit.supervisor.launcher import Stopped
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.tool_handler import ToolHandler
from hermit.supervisor.workspaces.directory import shortened
from hermit.system import locks
from hermit.system.background_process import BackgroundProcess


@contextmanager
def holding(lock: Path, runtime: SessionRuntime) -> Iterator[int]:
    """Wait for a lock and hold it, yielding its descriptor. Raises `Stopped` if asked to stop."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    notes = runtime.tool_handler.session.progress
    while (descriptor := locks.acquire(lock, patience=0.2)) is None:
        if stop := runtime.stop_asked():
            raise Stopped(stop)
        runtime.tool_handler.update(
            progress=(*notes, f"it waits for another process, which holds {lock}")
        )
    try:
        runtime.tool_handler.update(progress=notes)
        yield descriptor
    finally:
        os.close(descriptor)


def fetch(orders: WorktreeOrders, remark: Callable[[str], None]) -> None:
    """Fetch the branches of a pull request, if the card has one.

    A failure is only remarked on, if the base was fetched before. Another process fetches, so that
    the supervisor never has the forge's token.
    """
    if orders.pull_request:
        fetching = BackgroundProcess(orders.pull_request.fetch)
        if fetching.wait():
            if not open_project(orders.project)[0].commit(orders.base):
                raise Refusal(f"{orders.base} could not be fetched: {fetching.trouble}")
            remark(f"{orders.base} is as it was last fetched: {fetching.trouble}")


def enter(runtime: SessionRuntime, tree: Worktree, orders: WorktreeOrders) -> None:
    """Make the session's later programs run in the worktree, and use the worktree's code."""
    directory = tree.git.top / orders.prefix
    if not directory.is_dir():
        raise Refusal(f"{orders.base} has no folder {orders.prefix}; commit the project first")
    runtime.launcher.enter(tree, directory)


def run_setup(
    launch: Launch,
    runtime: SessionRuntime,
    tree: Worktree,
    orders: WorktreeOrders,
    remark: Callable[[str], None],
) -> Ending | None:
    """Run the project's `copy` and `setup` in a worktree, and return an ending if that fails.

    Both are skipped if they have already succeeded there with the same manifests.
    """
    wanted, project = setup_inputs(tree, orders), Repo(Path(orders.project))
    lasts = runtime.launcher.keeps_setup
    if lasts and tree.notes.prepared == wanted and is_still_installed(tree.git, tree.notes):
        return None
    failure, tree.notes.prepared = None, None
    before = untracked_files.stamps(tree.git) if orders.setup or orders.copy else None
    with tree.making():
        preparation.copy_hooks(project, tree)
        for pattern in preparation.copy_files(project, tree, orders.prefix, orders.copy):
            remark(f"`copy` names {pattern}, which the project does not have")
        if orders.setup:
            failure = run_check(
                runtime, "setup", orders.setup, launch.verify_timeout, EventType.SPAWN_FAILED
            )
        tree.notes.prepared = wanted if lasts and not failure else None
    if before is not None and lasts:
        untracked_files.record_installed(tree.git, tree.notes, before)
        tree.write_notes()
    if failure and failure.outcome is EventType.SPAWN_FAILED:
        return Ending(failure.outcome, f"its `setup` failed: {failure.error}")
    return failure


def setup_inputs(tree: Worktree, orders: WorktreeOrders) -> list[str | None]:
    """Return the inputs of `copy` and `setup`. Both run again when these change."""
    manifests = orders.setup and preparation.manifests_digest(tree.git, orders.setup)
    return [orders.setup, *orders.copy, manifests]


def left_behind(tree: Worktree, files: SortedFiles) -> list[str]:
    """Return the path of each file that could not be saved, with the reason."""
    return [f"{tree.git.top}/{head(name, 150)}: {why}" for name, why in files.unfit.items()]


def list_not_kept(tool_handler: ToolHandler, lines: list[str]) -> None:
    """Record in the session the files that could not be saved."""
    tool_handler.update(not_kept=shortened(tool_handler, lines, most=20))
