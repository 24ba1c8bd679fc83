"""Detects which paths and local ports the sandbox has refused a program.

The kernel tells nobody but the program, so this reads the errors that it prints, and the paths that
an agent's file tools are given. A refusal that a program keeps quiet about is missed.
"""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from hermit.model.rules.access import Access
from hermit.supervisor.sandbox.mounts import Mount, Mounts

_READ_ONLY = r"Read-only file system|EROFS"
_FAULT = re.compile(
    rf"{_READ_ONLY}|Permission denied|EACCES|No such file|ENOENT|[Nn]ot found|does not exist"
    "|Directory nonexistent|can't cd|failed to read|Parse error",
)
_NO_CONNECTION = re.compile(r"(?i)connection refused|ECONNREFUSED|failed to connect|call failed")
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1)\W{1,8}(?:port\W)?(\d{4,5})\b")
_LINE_END = re.compile(r"\n|\\n")  # an agent's CLI prints what its tools said as JSON
# From a path's start to the last place where it may end. It may hold spaces, and words may follow.
_PATH_AND_MORE = re.compile(r"""(?<![\w./~-])(?=(/[\w.@+~-]+/[^:'"`\u2019\\]+))""")
_AROUND = 400
_MOST_FAULTS = 50


def refused_in(output: bytes, mounts: Mounts) -> Iterator[Access]:
    """Yield the paths that were refused, as far as this piece of a program's output shows them."""
    for path, writes in _paths_in_errors(output):
        if access := refused_at(path, mounts, writes=writes):
            yield access
        elif not writes and Path(os.path.realpath(path)) in mounts.replaced:
            yield Access("read", path)  # settings with a login, which Landlock can only deny


def fixed_venvs_in(output: bytes, mounts: Mounts) -> Iterator[Path]:
    """Yield each protected virtual environment that the output shows a failed write to."""
    for path, writes in _paths_in_errors(output):
        if writes and mounts.protects(Path(path)):
            yield from (each for each in Path(path).parents if os.path.exists(each / "pyvenv.cfg"))


def ports_refused_in(output: bytes) -> set[int]:
    """Return the ports of localhost that the output shows a failed connection to.

    Only those count on which the machine has a server: the others may be the worker's own.
    """
    lines = (line for _, line in _errors(output, _NO_CONNECTION))
    if not (ports := {int(port) for line in lines for port in _LOCAL_PORT.findall(line)}):
        return set()
    import psutil

    sockets = psutil.net_connections("tcp")
    return ports & {s.laddr.port for s in sockets if s.laddr and s.status == psutil.CONN_LISTEN}


def _errors(output: bytes, fault: re.Pattern[str]) -> Iterator[tuple[str, str]]:
    """Yield each match of `fault` in the output, and its line with a colon in the match's place."""
    text = output.decode(errors="replace")
    for found in islice(fault.finditer(text), _MOST_FAULTS):
        before = _LINE_END.split(text[max(found.start() - _AROUND, 0) : found.start()])[-1]
        after = _LINE_END.split(text[found.end() : found.end() + _AROUND])[0]
        yield found[0], f"{before}:{after}"


def _paths_in_errors(output: bytes) -> Iterator[tuple[str, bool]]:
    """Yield each path that an error names, and whether it was to be written."""
    for fault, line in _errors(output, _FAULT):
        writes = bool(re.fullmatch(_READ_ONLY, fault) or "cannot create" in line)
        for text in filter(str.isprintable, _PATH_AND_MORE.findall(line)):
            yield _path_at_start(text), writes


def _path_at_start(text: str) -> str:
    """Return the path that the text starts with, using the disk to decide where it ends."""
    ends = [found.start() for found in re.finditer(r"[.,;)\]]*(?: |$)", text)]
    folder = next((end for end in range(len(text), 0, -1) if _is_folder_at(text, end)), 0)
    whole = [end for end in ends if end >= folder]
    existing = [end for end in whole if os.path.lexists(text[:end])]
    return text[: max(existing, default=min(whole, default=len(text)))]


def _is_folder_at(text: str, end: int) -> bool:
    return text[end - 1] == "/" and os.path.isdir(text[:end])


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
