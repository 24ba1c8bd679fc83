"""Builds bubblewrap's command line, and tests whether bubblewrap works on this machine."""

import os
import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.supervisor.sandbox.mounts import TEMP, Mount, Mounts
from hermit.supervisor.sandbox.probe import failure_of

# Root would keep its capabilities, and could undo every mount.
_BASE = (
    *("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
OWN_NETWORK = "--unshare-net"


def find_working() -> str:
    """Return bubblewrap's path. Raises `Refusal` if it is missing or does not work here."""
    if program := shutil.which("bwrap"):
        return _tried(os.path.abspath(program))
    raise Refusal("bubblewrap is not installed; install it, as with `apt install bubblewrap`")


@cache  # only a success is remembered, so a repair needs no restart
def _tried(program: str) -> str:
    if not (failure := failure_of([program, *_BASE, OWN_NETWORK, "/bin/sh", "-c", ":"])):
        return program
    cause = f"bubblewrap does not work here ({failure})"
    raise Refusal(f"{cause}; allow it user namespaces, as docs/safety/sandbox.md shows")


def arguments(
    mounts: Mounts, temp: Path, empty_file: Path, copies: Mapping[Path, Path]
) -> list[str]:
    """Return bubblewrap's options for these mounts. `temp` becomes the sandbox's /tmp.

    `copies` maps a hidden folder to another folder that is shown in its place.
    """
    words, at_last = list(_BASE), []
    for path, mount in sorted((mounts.by_path | dict.fromkeys(copies, Mount.HIDE)).items()):
        name = str(path)
        if name == "/" and mount is Mount.READ:
            continue
        if mount is Mount.THROWAWAY:
            words += ["--bind", str(temp), name] if path == TEMP else ["--tmpfs", name]
        elif mount is Mount.HIDE and path.is_dir():
            words += ["--bind", str(copies[path]), name] if path in copies else ["--tmpfs", name]
            at_last += ["--remount-ro", name]  # or what is written there would vanish
        elif mount is Mount.HIDE:
            words += ["--ro-bind", str(empty_file), name]
        elif mount is Mount.READ:
            words += ["--ro-bind-try", str(mounts.replaced.get(path, path)), name]
        else:
            words += ["--dev-bind" if path.is_relative_to("/dev") else "--bind", name, name]
    for link, target in mounts.links.items():
        # The session's /tmp lasts from one program to the next, and so do the links in it.
        made = temp / link.relative_to(TEMP) if link.is_relative_to(TEMP) else None
        is_in_temp = next(each for each in link.parents if each in mounts.by_path) == TEMP
        copied = (copies[top] / link.relative_to(top) for top in copies if top in link.parents)
        if not (
            (made and is_in_temp and os.path.lexists(made)) or any(map(os.path.lexists, copied))
        ):
            words += ["--symlink", target, str(link)]
    return words + at_last
