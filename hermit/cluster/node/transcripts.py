"""Copies an agent's transcripts between a node and the home.

The home reads Codex's cost from them, and a later session resumes from them.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hermit.cluster.files import safe_paths
from hermit.cluster.wire import Message, message
from hermit.supervisor.event_loop import CHUNK


class Transcripts:
    """The transcripts in an agent CLI's folder on a node, and how much of each was sent."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sent: dict[str, int] = {}

    def follow(self, named: object) -> None:
        """Start sending the transcript that a hook has named.

        A worker can name any file, so only a transcript in the CLI's folder is accepted.
        """
        with suppress(ValueError):
            if isinstance(named, str) and named.endswith(".jsonl"):
                name = Path(named).resolve().relative_to(self._folder.resolve())
                self._sent.setdefault(str(name), 0)

    def new_chunks(self) -> Iterator[Message]:
        """Yield messages with what has been added to each transcript since the last call."""
        for name in self._sent:
            with (
                suppress(OSError),
                open(safe_paths.open_inside(self._folder, name, os.O_RDONLY), "rb") as file,
            ):
                file.seek(self._sent[name])
                while data := file.read(CHUNK):
                    self._sent[name] += len(data)
                    yield message("transcript", data, name=name)

    def restore(self, received: Message) -> None:
        """Write a chunk of a transcript from the session that this one resumes.

        It replaces any file of that name that an earlier session left on this node.
        """
        if received.fields["step"] in ("part", "file"):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            flags = os.O_TRUNC if received.fields["is_first"] else os.O_APPEND
            flags |= os.O_WRONLY | os.O_CREAT
            with open(
                safe_paths.open_inside(self._folder, received.fields["name"], flags), "wb"
            ) as file:
                file.write(received.body)
