"""Reads the end of a worker's output, for the dashboard."""

import os
import re
from contextlib import suppress

from hermit.model.text import printable
from hermit.store.scan.home_state import HomeState

_MOST_BYTES = 60_000
_SESSION_ID = re.compile(r"\w[^/\0]{0,200}")


def end_of_output(state: HomeState, session_id: str) -> str:
    """Return the end of a session's log, without the secrets that are known by now."""
    if not _SESSION_ID.fullmatch(session_id):
        return ""
    log, data = state.home.session_log(session_id), b""
    for path in (log, f"{log}.1"):  # a full log is renamed
        with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
            size, remaining = file.seek(0, os.SEEK_END), _MOST_BYTES - len(data)
            file.seek(max(size - remaining, 0))
            data = file.read(remaining) + data
    text = data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    cut = "[earlier output: hermit card.log]\n…" if len(data) == _MOST_BYTES else ""
    return cut + state.secrets.clean(printable(text))
