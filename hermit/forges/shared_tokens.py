"""Keeps one forge's token from another, when a home's projects are on several."""

import os
from collections.abc import Iterable, Mapping

from hermit.forges.locating import Location, locate, token_variable
from hermit.model.errors import Refusal
from hermit.model.settings.forge import ProjectForge
from hermit.projects.git.repo import open_project


def require_own_token(
    own: ProjectForge,
    location: Location,
    earlier: Iterable[ProjectForge],
    secrets: Mapping[str, str],
) -> None:
    """Raise `Refusal` if a project's forge, at `location`, would be sent another forge's token.

    A variable belongs to the first of the `earlier` forges that uses it.
    """
    variable = token_variable(location.kind, own.settings)
    if not (secrets.get(variable) or os.environ.get(variable)):
        return
    for other in earlier:
        first = _location_of(other)
        if first is None or token_variable(first.kind, other.settings) != variable:
            continue
        if first.address == location.address:
            return
        cause = f"{variable} would be sent both to {first.address} and to {location.address}"
        raise Refusal(f"{cause}; hermit config.set projects.{own.project}.forge.token OTHER")


def _location_of(forge: ProjectForge) -> Location | None:
    try:
        return locate(open_project(forge.path)[0], forge.settings)
    except Refusal:  # whatever uses that project reports this
        return None
