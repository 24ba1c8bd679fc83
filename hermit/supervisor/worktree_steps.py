"""The steps that working in a worktree and landing from one have in common."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hermit.model.branches import WorktreeOrders
from hermit.model.errors import Refusal
from hermit.model.events import Kind
from hermit.model.launch import Launch
from hermit.model.session import Ending
from hermit.project import furnishing
from hermit.project.repo import Repo
from hermit.project.worktree import Worktree
from hermit.supervisor import locks
from hermit.supervisor.checks import run_check
from hermit.supervisor.launcher import Stopped
from hermit.supervisor.room import Room


@contextmanager
def holding(lock: Path, room: Room) -> Iterator[None]:
    """Wait for a lock, unless the session is asked to stop."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    while (descriptor := locks.acquire(lock, patience=0.2)) is None:
        if stop := room.stop_asked():
            raise Stopped(stop)
    try:
        yield
    finally:
        os.close(descriptor)


def enter(room: Room, tree: Worktree, orders: WorktreeOrders) -> None:
    """From now on the room's processes run in the worktree, and find its code."""
    directory = tree.git.top / orders.prefix
    if not directory.is_dir():
        raise Refusal(f"{orders.base} has no folder {orders.prefix}; commit the project first")
    room.launcher.enter(tree, directory)


def furnish(
    launch: Launch,
    room: Room,
    tree: Worktree,
    orders: WorktreeOrders,
    remark: Callable[[str], None],
) -> Ending | None:
    """`copy` and `setup`, unless they have succeeded there as they are."""
    wanted, lasts = [orders.setup, *orders.copy], room.launcher.keeps_setup
    if lasts and tree.notes.prepared == wanted:
        return None
    failure = None
    with tree.making():
        project = Repo(Path(orders.project))
        for pattern in furnishing.copy_files(project, tree, orders.prefix, orders.copy):
            remark(f"`copy` names {pattern}, which the project does not have")
        if orders.setup:
            failure = run_check(
                room, "setup", orders.setup, launch.verify_timeout, Kind.SPAWN_FAILED
            )
        tree.notes.prepared = wanted if lasts and not failure else None
    if failure and failure.outcome is Kind.SPAWN_FAILED:
        return Ending(failure.outcome, f"its `setup` failed: {failure.error}")
    return failure
