"""An agent CLI's own folder in the sandbox: its state can change, and the user's set-up cannot.

The folder itself must be writable. A CLI renews its login there under a lock that it shares with
its other runs, and a login that was renewed in a copy would be lost.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.sandbox import Walls


@dataclass(frozen=True, kw_only=True)
class CliFolder:
    path: Path
    login: str
    transcripts: str  # the folder of its conversations
    state: tuple[str, ...]  # patterns; every other entry is protected
    throwaway: tuple[str, ...]  # folders of scripts that the user's own sessions would run
    # What the CLI would obey if it appeared. Only what exists can be protected.
    folders: tuple[str, ...]
    files: Mapping[str, str]  # each with a text that means nothing

    def walls(self) -> Walls:
        try:
            self._fill()
        except OSError as error:
            raise Refusal(f"{self.path} cannot be prepared ({error}); mend that") from None
        entries = [name for name in sorted(os.listdir(self.path)) if name not in self.throwaway]
        protected = (name for name in entries if not any(fnmatch(name, p) for p in self.state))
        return Walls(
            writable=(str(self.path),),
            protected=tuple(str(self.path / name) for name in protected),
            throwaway=tuple(str(self.path / name) for name in self.throwaway),
        )

    def _fill(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in (*self.throwaway, *self.folders):
            with suppress(FileExistsError):
                (self.path / name).mkdir()
        for name, text in self.files.items():
            with suppress(FileExistsError), open(self.path / name, "x", encoding="ascii") as file:
                file.write(text)
