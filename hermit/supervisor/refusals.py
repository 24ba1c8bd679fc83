"""Noticing which paths the sandbox kept from a program.

The kernel tells nobody but the program, so this reads the errors that it prints, and the paths
that an agent's file tools are given. A refusal that a program keeps quiet about is missed.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from hermit.model.access import Access
from hermit.supervisor.mounts import Mount, Mounts

_READ_ONLY = r"Read-only file system|EROFS"
_FAULT = re.compile(
    rf"{_READ_ONLY}|Permission denied|EACCES|No such file|ENOENT|[Nn]ot found|does not exist"
    "|Directory nonexistent|can't cd",
)
_LINE_END = re.compile(r"\n|\\n")  # an agent's CLI prints what its tools said as JSON
_PATH = re.compile(r"(?<![\w./~-])/[\w.@+~-]+(?:/[\w.@+~-]+)+")
_AROUND = 400
_MOST_FAULTS = 50


def refused_in(output: bytes, mounts: Mounts) -> Iterator[Access]:
    """Yield the access that was refused, as far as this piece of a program's output shows it."""
    text = output.decode(errors="replace")
    for _, fault in zip(range(_MOST_FAULTS), _FAULT.finditer(text), strict=False):
        before = _LINE_END.split(text[max(fault.start() - _AROUND, 0) : fault.start()])[-1]
        after = _LINE_END.split(text[fault.end() : fault.end() + _AROUND])[0]
        for path in _PATH.findall(f"{before} {after}"):
            writes = bool(re.fullmatch(_READ_ONLY, fault[0]) or "cannot create" in before)
            if access := refused_at(path.rstrip("."), mounts, writes=writes):
                yield access


def refused_at(typed: str, mounts: Mounts, *, writes: bool) -> Access | None:
    """Return the access that reading or writing a path needs, if a setting could grant it."""
    path = Path(os.path.realpath(typed))
    mount = mounts.at(path)
    if writes and mount in (Mount.READ, Mount.HIDE) and not mounts.protects(path):
        if whole := mounts.read_only_around(path):
            return Access("write", str(whole))
        # A new file needs its folder, unless that is a whole private one, such as the user's.
        needs_folder = not os.path.exists(path) and path.parent not in mounts.by_path
        return Access("write", str(path.parent if needs_folder else path))
    if not writes and mount is Mount.HIDE and os.path.exists(path):
        return Access("read", str(path))
    return None
