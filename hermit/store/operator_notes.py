"""OPERATOR.md, which goes into every brief."""

import re
from contextlib import suppress
from json import detect_encoding

from hermit.model.errors import Problem
from hermit.store.files import Raced
from hermit.store.layout import OPERATOR_NOTES
from hermit.store.survey import Survey


def operator_notes(survey: Survey) -> str:
    """As last committed, so that half-typed text is not obeyed. Its comments are left out."""
    data = _committed(survey)
    # What cannot be decoded is a problem on the board. The rest may still hold a "never".
    text = data.decode(detect_encoding(data), errors="replace").replace("\r\n", "\n")
    return re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", text)


def problems_in_notes(survey: Survey) -> list[Problem]:
    data = _committed(survey)
    try:
        data.decode(detect_encoding(data))
    except UnicodeDecodeError as error:
        message = "this is not UTF-8 text, so workers get it garbled; save it as UTF-8"
        line = data.count(b"\n", 0, error.start) + 1
        return [Problem(path=OPERATOR_NOTES, line=line, message=message)]
    return []


def _committed(survey: Survey) -> bytes:
    version = survey.snapshot.committed.get(OPERATOR_NOTES)
    if version is None:
        return b""
    file = survey.snapshot.files.get(OPERATOR_NOTES)
    if file and file.version == version:
        with suppress(Raced):
            return survey.index.content(file).data
    return survey.home.git.blob(version)
