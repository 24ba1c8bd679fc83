"""Asking the guard. It reads the disk, so it is asked on the machine where the worker runs."""

from collections.abc import Callable

from hermit.model.fields.field_types import Json
from hermit.model.sessions.launch import Launch
from hermit.supervisor.guard.denial import SIMPLIFY, Denial

Judge = Callable[[Json], Denial | None]


def verdict(launch: Launch, event: Json) -> Denial | None:
    if launch.guard is None:
        return None
    try:
        from hermit.supervisor.guard.judging import judge  # only an agent's session needs it

        return judge(event, launch.guard, launch.env)
    except Exception as error:  # a gate fails closed
        return Denial(f"it could not be checked ({error!r:.200})", SIMPLIFY)
