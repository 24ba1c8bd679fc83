"""Runs `verify`, `setup` and git hooks, each apart from the worker and with a time limit."""

from hermit.model.cards.events import EventType
from hermit.model.fields.time_format import rough_duration
from hermit.model.flows.parameters import with_variables
from hermit.model.rules.access import advice
from hermit.model.sessions.session import CANNOT_START, PAUSE_STOP, SETUP_LEFTOVERS, Ending
from hermit.model.text import head, one_line, tail
from hermit.supervisor.session_runtime import SessionRuntime

_OUTPUT_LENGTH = 3_600


def run_check(
    runtime: SessionRuntime, name: str, command: str, limit: float, failure: EventType
) -> Ending | None:
    """Run a shell command for at most `limit` seconds, and return None if it succeeds.

    If it fails, return an ending with the outcome `failure` and the end of the command's output. If
    the session is asked to stop meanwhile, return that ending.
    """
    runtime.output.begin_check(name, command)
    runtime.printed()
    runtime.tool_handler.recent_refusals.clear()
    try:
        check = runtime.start(
            with_variables(["/bin/sh", "-c", command], runtime.params), None, runtime.output.write
        )
    except (OSError, ValueError) as error:
        runtime.output.end_check(f"could not start: {error}", failed=True)
        return Ending(failure, f"{CANNOT_START} `{name}`: {error}")
    deadline, stop = runtime.clock.now() + limit, None
    while check.returncode is None and stop is None and runtime.clock.now() <= deadline:
        runtime.tick()
        stop = runtime.stop_asked()
        if stop and stop.error == PAUSE_STOP:
            stop = None  # a check costs no money, so a pause lets it finish
    status = check.returncode
    # Read now, before a shell adds that it was terminated.
    printed = runtime.printed() if status is None else ""
    runtime.clear()
    how = f"ran past {rough_duration(limit)}" if status is None else f"exited {status}"
    runtime.output.end_check("was stopped" if stop else how, failed=status != 0)
    if name == "setup" and status == 0:
        _report_leftovers(runtime)
    if stop or status == 0:
        return stop
    failed = f"`{head(command, 200)}` {how}"
    if runtime.tool_handler.recent_refusals:
        failed += f" ({head(advice(runtime.tool_handler.recent_refusals), 300)})"
    printed = tail(printed if status is None else runtime.printed(), _OUTPUT_LENGTH)
    return Ending(failure, f"{failed}: {printed}" if printed else failed)


def _report_leftovers(runtime: SessionRuntime) -> None:
    """Report the programs that `setup` left running, in the session, its output and the brief."""
    if not runtime.launcher.ended:
        return
    named = ", ".join(
        f"`{one_line(runtime.tool_handler.clean(each), 120)}`" for each in runtime.launcher.ended
    )
    remark = f"{SETUP_LEFTOVERS}: {named}; a worker or `verify` that needs it must start it itself"
    if remark not in runtime.tool_handler.session.remarks:
        runtime.tool_handler.remark([remark])
        runtime.output.say(remark)
        runtime.add_to_brief("What no longer runs", f"{remark}.")
