"""Checks requests for more access, so that an approval allows exactly what was shown."""

import os
from collections.abc import Iterable
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.rules.access import Access
from hermit.supervisor.sandbox.mounts import Mount, Mounts, links_on_the_way, real


def needed_for(asked: Access, mounts: Mounts) -> Access:
    """Return the access to ask the operator for, with the links in its path resolved.

    Raises `Refusal` if an approval would change nothing, since the worker would then ask for ever.
    """
    if asked.verb == "connect":
        return asked
    typed = os.path.expanduser(asked.target)
    path = Path(os.path.realpath(typed))
    if asked.verb == "write" and mounts.protects(path):
        raise Refusal(f"{asked.target} stays read-only whatever the operator allows; do not ask")
    if asked.verb == "write" and (whole := mounts.read_only_around(path)):
        path = whole
    if mounts.at(path) is Mount.WRITE:
        raise Refusal(f"the sandbox lets you read and write {asked.target} already")
    return asked if path == Path(typed) else Access.read(f"{asked.verb} {path}")


def require_fixed(key: str, paths: Iterable[str], changeable: Iterable[str]) -> None:
    """Refuse a path of the setting `key` that leads out through a link which a worker can change.

    One session could point that link anywhere, and the next would be given that place.
    """
    folders = real(changeable)
    for path in paths:
        target = Path(os.path.realpath(path))
        for link, _ in links_on_the_way(path):
            if any(link.is_relative_to(f) and not target.is_relative_to(f) for f in folders):
                cause = f"`{key}` names {path}, and a worker can change the link {link}"
                raise Refusal(f"{cause}; if you mean {target}, name that")
