"""Which files a worker wrote, going by their times. A deletion leaves no time, so it is missed."""

import os
from contextlib import suppress

_MOST_LOOKED_AT = 100_000
_MOST_LISTED = 200
_NOT_ENTERED = {".git", ".hermit", ".venv", "node_modules", "__pycache__"}


def changed_since(workspace: str, moment_ns: int) -> list[str]:
    changed: list[str] = []
    looked_at = 0
    for folder, folders, names in os.walk(workspace):
        folders[:] = sorted(set(folders) - _NOT_ENTERED)
        for name in sorted(names):
            path = os.path.join(folder, name)
            with suppress(OSError):
                if os.lstat(path).st_ctime_ns >= moment_ns:
                    changed.append(os.path.relpath(path, workspace))
        looked_at += len(names) + 1
        if looked_at > _MOST_LOOKED_AT or len(changed) > _MOST_LISTED:
            return [*changed[:_MOST_LISTED], "… and perhaps more"]
    return changed
