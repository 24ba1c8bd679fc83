"""Runs one session from start to end: prepares the workspace, runs the worker, checks its work."""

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
from hermit.supervisor.workspaces.pull_request import PullRequestLanding
from hermit.supervisor.workspaces.targets import with_targets

_CLEAN_UP = (
    "Before your work is checked, make one clean-up pass over what you changed: remove dead code, "
    "debugging output and repetition, and correct names and comments. Change no behaviour, and "
    "nothing that is not yours. Then call `complete` again, with a line on this pass."
)


def attempt(launch: Launch, runtime: SessionRuntime) -> Ending:
    """Run a session in its workspace, or land its card, and return how the session ended."""
    if launch.worktree:
        return _in_worktree(launch, runtime, launch.worktree)
    return _in_workspace(launch, runtime, Workspace(launch, runtime))


def _in_worktree(launch: Launch, runtime: SessionRuntime, orders: WorktreeOrders) -> Ending:
    """Run a session or a landing while holding the lock of the card's worktree."""
    from hermit.projects.worktrees.worktree import lock_of
    from hermit.supervisor.workspaces.landing_batch import BatchLanding
    from hermit.supervisor.workspaces.worktree import WorktreeWorkspace
    from hermit.supervisor.workspaces.worktree_steps import holding

    try:
        with holding(lock_of(Path(orders.folder)), runtime):
            if launch.session.stage is not Stage.LAND:
                return _in_workspace(launch, runtime, WorktreeWorkspace(launch, runtime, orders))
            if orders.pull_request:
                return PullRequestLanding(runtime.own_session).land(runtime)
            return BatchLanding(runtime).land()
    except Stopped as stopped:
        return stopped.ending
    except (Refusal, OSError) as error:
        return Ending(EventType.SPAWN_FAILED, str(error))


def _in_workspace(launch: Launch, runtime: SessionRuntime, workspace: Workspace) -> Ending:
    """Prepare the workspace, run the worker in it, and save the work however the worker ends."""
    ending = workspace.prepare() or runtime.stop_asked()
    try:
        try:
            ending = ending or _work(launch, runtime, workspace)
            runtime.clear()
        except Stopped as stopped:
            ending = stopped.ending
        workspace.close()
    except (Refusal, OSError) as error:
        if ending is None or ending.outcome is EventType.COMPLETED:
            return Ending(EventType.FAILED, f"its work could not be saved: {error}")
        workspace.remark(f"its work could not be saved: {error}")
    assert ending
    return ending


def _work(launch: Launch, runtime: SessionRuntime, workspace: Workspace) -> Ending:
    """Run the worker and any clean-up pass, then check the work if the worker completed."""
    if workspace.preface and launch.resumption:  # a resumed agent does not read the brief
        launch = replace(launch, resumption=f"{workspace.preface}\n{launch.resumption}")
    worker = Worker(launch, runtime)
    expectation = Expectation(launch.expect, runtime.launcher.directory, launch.expect_since)
    continue_with = partial(_continue_with, launch, runtime, worker)

    def resolve(prompt: str) -> Ending:
        runtime.tool_handler.update(work_done=False)
        return continue_with(prompt)

    def finished(ending: Ending) -> Ending:
        return (
            (workspace.finish_merges(resolve) or ending)
            if ending.outcome is EventType.COMPLETED
            else ending
        )

    if earlier := launch.session.finishes:
        runtime.output.say(f"the work was done in {earlier}, and is only checked and saved")
        ending = finished(
            resolve(workspace.preface) if workspace.preface else Ending(EventType.COMPLETED)
        )
    else:
        ending = finished(worker.work())
    if ending.outcome is EventType.COMPLETED and _wants_clean_up(launch, workspace):
        runtime.output.say("clean-up pass")
        ending = continue_with(_CLEAN_UP)
        # The worker has completed once, so it need not do so again. `verify` judges the rest.
        forgot = ending.outcome is EventType.PROTOCOL_VIOLATION
        ending = finished(Ending(EventType.COMPLETED) if forgot else ending)
    runtime.tool_handler.closed = "its worker has ended"
    if ending.outcome is EventType.COMPLETED:
        ending = expectation.failure(launch.targets) or ending
    if ending.outcome is EventType.COMPLETED:
        runtime.tool_handler.is_verifying = True
        failure = workspace.check()
        runtime.tool_handler.is_verifying = False
        if launch.targets and not failure:
            runtime.tool_handler.update(fingerprint=with_targets(launch, workspace.files()))
        return failure or ending
    return ending


def _wants_clean_up(launch: Launch, workspace: Workspace) -> bool:
    if launch.quality_gate is QualityGate.BALANCED:
        return workspace.changes().touch_code
    return launch.quality_gate is QualityGate.QUALITY


def _continue_with(launch: Launch, runtime: SessionRuntime, worker: Worker, prompt: str) -> Ending:
    """Give a worker that has completed one more turn with `prompt`, and return how that ended.

    An agent continues its conversation. Any other program is started again, with the prompt added
    to its brief.
    """
    if stop := runtime.stop_asked():
        return stop
    tool_handler = runtime.tool_handler
    earlier = tool_handler.session.summary
    tool_handler.reopen()
    if launch.kind.is_agent:
        ending = worker.continue_with(prompt)
    else:
        with open(launch.brief, "a", encoding="utf-8", errors="replace") as brief:
            brief.write(f"\n# You have completed once, and this is left\n\n{prompt}\n")
        ending = worker.work()
    if earlier and earlier != tool_handler.session.summary:
        tool_handler.update(summary=f"{earlier}\n\n{tool_handler.session.summary}")
    return ending
