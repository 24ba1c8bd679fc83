"""Reads OPERATOR.md and MEMORY.md, which go into briefs, and HEARTBEAT.md."""

import re
from collections.abc import Iterator
from contextlib import suppress
from json import detect_encoding

from hermit.model.errors import Problem
from hermit.model.text import decoded
from hermit.store.layout import CHECKLIST, MEMORY, OPERATOR_NOTES
from hermit.store.scan.files import Raced
from hermit.store.scan.home_state import HomeState


def operator_notes(state: HomeState, path: str = OPERATOR_NOTES) -> str:
    """Return the text of OPERATOR.md, or of `path`, without its HTML comments.

    The last committed version is used, so that half-typed text is not obeyed.
    """
    data = _committed(state, path)
    # What cannot be decoded is a problem on the board. The rest may still hold a "never".
    text = data.decode(detect_encoding(data), errors="replace").replace("\r\n", "\n")
    return re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", text)


def problems_in_notes(state: HomeState) -> list[Problem]:
    """Return a problem for each of the three files that is not text, or has a mistake."""
    paths = (OPERATOR_NOTES, MEMORY, CHECKLIST)
    return [*(each for path in paths for each in _problems_in(state, path)), *_unclear(state)]


def _unclear(state: HomeState) -> Iterator[Problem]:
    """Yield a problem for each interval in the checklist that would be passed over."""
    checklist = operator_notes(state, CHECKLIST).strip()
    if "(" not in checklist and "[" not in checklist:
        return
    from hermit.model.schedules.checklist import unclear_intervals

    typed = decoded(_committed(state, CHECKLIST)).lower()
    for words in unclear_intervals(checklist):
        fix = "write it like (every 2h) or (daily), or use a routine for a set time"
        line = typed.count("\n", 0, max(typed.find(words), 0)) + 1
        yield Problem(path=CHECKLIST, line=line, message=f"{words[:60]} is no interval; {fix}")


def _problems_in(state: HomeState, path: str) -> list[Problem]:
    data = _committed(state, path)
    try:
        data.decode(detect_encoding(data))
    except UnicodeDecodeError as error:
        message = "this is not UTF-8 text, so workers get it garbled; save it as UTF-8"
        line = data.count(b"\n", 0, error.start) + 1
        return [Problem(path=path, line=line, message=message)]
    return []


def _committed(state: HomeState, path: str) -> bytes:
    version = state.snapshot.committed.get(path)
    if version is None:
        return b""
    file = state.snapshot.files.get(path)
    if file and file.version == version:
        with suppress(Raced):
            return state.index.content(file).data
    return state.home.git.blob(version)
