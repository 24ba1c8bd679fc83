"""An agent's transcripts on a node. The home reads Codex's cost there, and resumes from them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hermit.cluster.files import safe_paths
from hermit.cluster.wire import Message, message
from hermit.supervisor.event_loop import CHUNK


class Transcripts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sent: dict[str, int] = {}

    def follow(self, named: object) -> None:
        """A worker can name any file, so only a transcript in the CLI's folder counts."""
        with suppress(ValueError):
            if isinstance(named, str) and named.endswith(".jsonl"):
                name = Path(named).resolve().relative_to(self._folder.resolve())
                self._sent.setdefault(str(name), 0)

    def news(self) -> Iterator[Message]:
        for name in self._sent:
            with (
                suppress(OSError),
                open(safe_paths.opened(self._folder, name, os.O_RDONLY), "rb") as file,
            ):
                file.seek(self._sent[name])
                while data := file.read(CHUNK):
                    self._sent[name] += len(data)
                    yield message("transcript", data, name=name)

    def restore(self, came: Message) -> None:
        """From the session that this one resumes. It replaces what an earlier one left here."""
        if came.fields["step"] in ("part", "file"):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            flags = os.O_TRUNC if came.fields["is_first"] else os.O_APPEND
            flags |= os.O_WRONLY | os.O_CREAT
            with open(safe_paths.opened(self._folder, came.fields["name"], flags), "wb") as file:
                file.write(came.body)
