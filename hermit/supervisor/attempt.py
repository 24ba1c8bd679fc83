"""One attempt, from preparing its workspace to its outcome."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from hermit.model.cards.branches import WorktreeOrders
from hermit.model.cards.events import EventType, Stage
from hermit.model.cards.workspace_settings import QualityGate
from hermit.model.errors import Refusal
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Ending
from hermit.supervisor.launcher import Stopped
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.worker import Worker
from hermit.supervisor.workspaces.directory import Workspace
from hermit.supervisor.workspaces.expected_files import Expectation

_CLEAN_UP = (
    "Before your work is checked, make one clean-up pass over what you changed: remove dead code, "
    "debugging output and repetition, and correct names and comments. Change no behaviour, and "
    "nothing that is not yours. Then call `complete` again, with a line on this pass."
)


def attempt(launch: Launch, runtime: SessionRuntime) -> Ending:
    if launch.worktree:
        return _in_worktree(launch, runtime, launch.worktree)
    return _on_site(launch, runtime, Workspace(launch, runtime))


def _in_worktree(launch: Launch, runtime: SessionRuntime, orders: WorktreeOrders) -> Ending:
    from hermit.projects.worktrees.worktree import lock_of
    from hermit.supervisor.workspaces.landing import Landing
    from hermit.supervisor.workspaces.worktree import WorktreeWorkspace
    from hermit.supervisor.workspaces.worktree_steps import holding

    site = WorktreeWorkspace(launch, runtime, orders)
    try:
        with holding(lock_of(Path(orders.folder)), runtime):
            if launch.session.stage is Stage.LAND:
                return Landing(launch, runtime, orders, site.remark).land()
            return _on_site(launch, runtime, site)
    except Stopped as stopped:
        return stopped.ending
    except (Refusal, OSError) as error:
        return Ending(EventType.SPAWN_FAILED, str(error))


def _on_site(launch: Launch, runtime: SessionRuntime, site: Workspace) -> Ending:
    ending = site.prepare() or runtime.stop_asked()
    try:
        try:
            ending = ending or _work(launch, runtime, site)
            runtime.clear()
        except Stopped as stopped:
            ending = stopped.ending
        site.close()
    except (Refusal, OSError) as error:
        if ending is None or ending.outcome is EventType.COMPLETED:
            return Ending(EventType.FAILED, f"its work could not be saved: {error}")
        site.remark(f"its work could not be saved: {error}")
    assert ending
    return ending


def _work(launch: Launch, runtime: SessionRuntime, site: Workspace) -> Ending:
    if site.opening and launch.resumption:  # a conversation that goes on does not read the brief
        launch = replace(launch, resumption=f"{site.opening}\n{launch.resumption}")
    worker = Worker(launch, runtime)
    expectation = Expectation(launch.expect, runtime.launcher.directory, launch.expect_since)
    go_on = partial(_go_on, launch, runtime, worker)

    def resolve(prompt: str) -> Ending:
        runtime.tool_handler.update(work_done=False)
        return go_on(prompt)

    def settled(ending: Ending) -> Ending:
        return (site.settle(resolve) or ending) if ending.outcome is EventType.COMPLETED else ending

    if earlier := launch.session.finishes:
        runtime.output.say(
            f"[hermit] the work was done in {earlier}, and is only checked and saved"
        )
        ending = settled(resolve(site.opening) if site.opening else Ending(EventType.COMPLETED))
    else:
        ending = settled(worker.work())
    if ending.outcome is EventType.COMPLETED and _wants_clean_up(launch, site):
        runtime.output.say("[hermit] clean-up pass")
        ending = go_on(_CLEAN_UP)
        # It has completed once, and `verify` judges the rest.
        forgot = ending.outcome is EventType.PROTOCOL_VIOLATION
        ending = settled(Ending(EventType.COMPLETED) if forgot else ending)
    runtime.tool_handler.closed = "its worker has ended"
    if ending.outcome is EventType.COMPLETED:
        ending = expectation.failure() or ending
    if ending.outcome is EventType.COMPLETED:
        runtime.tool_handler.is_verifying = True
        failure = site.check()
        runtime.tool_handler.is_verifying = False
        return failure or ending
    return ending


def _wants_clean_up(launch: Launch, site: Workspace) -> bool:
    if launch.quality_gate is QualityGate.BALANCED:
        return site.changes().touch_code
    return launch.quality_gate is QualityGate.QUALITY


def _go_on(launch: Launch, runtime: SessionRuntime, worker: Worker, prompt: str) -> Ending:
    """An agent goes on in its conversation. Any other program is started again."""
    if stop := runtime.stop_asked():
        return stop
    tool_handler = runtime.tool_handler
    earlier = tool_handler.session.summary
    tool_handler.reopen()
    if launch.kind.is_agent:
        ending = worker.go_on(prompt)
    else:
        with open(launch.brief, "a", encoding="utf-8", errors="replace") as brief:
            brief.write(f"\n# You have completed once, and this is left\n\n{prompt}\n")
        ending = worker.work()
    if earlier and earlier != tool_handler.session.summary:
        tool_handler.update(summary=f"{earlier}\n\n{tool_handler.session.summary}")
    return ending
