"""One attempt, from the worker's start to its outcome."""

from hermit.model.events import Kind
from hermit.model.launch import Launch
from hermit.model.session import Ending
from hermit.supervisor.checks import run_check
from hermit.supervisor.room import Room
from hermit.supervisor.worker import Worker


def attempt(launch: Launch, room: Room) -> Ending:
    ending = room.stop_asked() or Worker(launch, room).work()
    room.desk.closed = "its worker has ended"
    if ending.outcome is Kind.COMPLETED and (verify := launch.session.verify):
        failure = run_check(room, "verify", verify, launch.verify_timeout, Kind.VERIFY_FAILED)
        return failure or ending
    return ending
