"""Running `verify` and `setup`: outside the worker, and with a time limit."""

from hermit.model.cards.events import EventType
from hermit.model.fields.time_format import roughly
from hermit.model.rules.access import advice
from hermit.model.sessions.session import CANNOT_START, PAUSE_STOP, SETUP_LEFTOVERS, Ending
from hermit.model.text import head, one_line, tail
from hermit.supervisor.session_runtime import SessionRuntime

_OUTPUT_LENGTH = 3_600


def run_check(
    room: SessionRuntime, name: str, command: str, limit: float, failure: EventType
) -> Ending | None:
    """Runs a command, and returns how it failed, with the end of its output, or None."""
    room.output.say(f"[hermit] {name}: {command}")
    room.printed()
    room.desk.refused_lately.clear()
    try:
        check = room.start(["/bin/sh", "-c", command], None, room.output.write)
    except (OSError, ValueError) as error:
        return Ending(failure, f"{CANNOT_START} `{name}`: {error}")
    deadline, stop = room.clock.now() + limit, None
    while check.returncode is None and stop is None and room.clock.now() <= deadline:
        room.tick()
        stop = room.stop_asked()
        if stop and stop.error == PAUSE_STOP:
            stop = None  # it spends nothing
    status = check.returncode
    # Read now, before a shell adds that it was terminated.
    printed = room.printed() if status is None else ""
    room.clear()
    if name == "setup" and status == 0:
        _tell_of_leftovers(room)
    if stop or status == 0:
        return stop
    how = f"ran past {roughly(limit)}" if status is None else f"exited {status}"
    failed = f"`{head(command, 200)}` {how}"
    if room.desk.refused_lately:
        failed += f" ({head(advice(room.desk.refused_lately), 300)})"
    printed = tail(printed if status is None else room.printed(), _OUTPUT_LENGTH)
    return Ending(failure, f"{failed}: {printed}" if printed else failed)


def _tell_of_leftovers(room: SessionRuntime) -> None:
    """Names the programs that `setup` left running: in the session, its output and the brief."""
    if not room.launcher.ended:
        return
    named = ", ".join(f"`{one_line(room.desk.clean(each), 120)}`" for each in room.launcher.ended)
    remark = f"{SETUP_LEFTOVERS}: {named}; a worker or `verify` that needs it must start it itself"
    if remark not in room.desk.session.remarks:
        room.desk.remark([remark])
        room.output.say(f"[hermit] {remark}")
        room.tell_worker("What no longer runs", f"{remark}.")
