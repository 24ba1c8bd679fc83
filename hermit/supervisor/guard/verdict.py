"""Asks the guard about a tool call. It reads the disk, so it runs on the worker's machine."""

from collections.abc import Callable

from hermit.model.fields.field_types import Json
from hermit.model.sessions.launch import Launch
from hermit.supervisor.guard.denial import SIMPLIFY, Denial

Judge = Callable[[Json], Denial | None]


def verdict(launch: Launch, event: Json) -> Denial | None:
    """Return the guard's denial of a tool call, or None. An error in the guard is a denial."""
    if launch.guard is None:
        return None
    try:
        from hermit.supervisor.guard.judging import judge  # only an agent's session needs it

        return judge(event, launch.guard, launch.env)
    except Exception as error:  # fail closed
        return Denial(f"it could not be checked ({error!r:.200})", SIMPLIFY)
