"""What no mount can protect: a link, and a name that is not there yet. Both are put right after."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


class SandboxCleanup:
    def __init__(self) -> None:
        self._links: dict[Path, str | None] = {}  # None for a name that must stay free

    def expect(self, protected: Iterable[Path]) -> None:
        """`protected` are in folders that the worker may change."""
        for path in protected:
            if path.is_symlink():
                self._links[path] = os.readlink(path)
            elif path.name == "commondir" and not path.exists():
                self._links[path] = None  # git would read its config from where this points

    def undo(self) -> list[str]:
        """Call it when every process is gone. Returns what was done, in words."""
        remarks = list(self._restore())
        self._links = {}
        return remarks

    def _restore(self) -> Iterator[str]:
        for path, target in self._links.items():
            if os.path.lexists(path):
                if path.is_symlink() and os.readlink(path) == target:
                    continue
                aside = path.rename(f"{path}.set-aside-{os.urandom(3).hex()}")
                yield f"{path} is protected, so what was put there is now in {aside}"
            if target:
                with suppress(FileNotFoundError):
                    path.symlink_to(target)
