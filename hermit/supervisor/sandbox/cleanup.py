"""Restores the protected paths that no mount can protect: links, and names not yet in use."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


class SandboxCleanup:
    """Records protected links and unused names before a program runs, and restores them after."""

    def __init__(self) -> None:
        self._links: dict[Path, str | None] = {}  # None for a name that must stay free

    def expect(self, protected: Iterable[Path]) -> None:
        """Record the current state of protected paths that lie in folders the worker may change."""
        for path in protected:
            if path.is_symlink():
                self._links[path] = os.readlink(path)
            elif path.name == "commondir" and not path.exists():
                self._links[path] = None  # git would read its config from where this points

    def undo(self) -> list[str]:
        """Restore the recorded paths, and return remarks on that. Every process must be gone."""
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
