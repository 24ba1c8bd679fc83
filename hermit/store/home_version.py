"""Refuses a home that a newer Hermit has written."""

import re
from contextlib import suppress
from pathlib import Path

import hermit
from hermit.model.errors import Refusal
from hermit.model.home_format import FORMAT
from hermit.store.layout import HOME_RECORD, MAX_RECORD_BYTES

# Not read as a record, since its other keys may be of any shape. Every version writes these so.
_FORMAT = re.compile(r"""^format *: *["']?(\d{1,9})""", re.MULTILINE)
_VERSION = re.compile(r"""^version *: *["']?([\w.!+-]{1,60})""", re.MULTILINE)


def require_known(root: Path) -> None:
    """Refuse the home in this folder if its format or its version is newer than this Hermit."""
    text = ""
    # Whoever reads the home reports a record that is missing or cannot be read.
    with (
        suppress(OSError),
        open(root / HOME_RECORD, encoding="utf-8-sig", errors="replace") as file,
    ):
        text = file.read(MAX_RECORD_BYTES)
    require_known_record(text)


def require_known_record(text: str) -> None:
    """Refuse the text of a `state/home.yaml` that names a newer format or version."""
    for found in _FORMAT.findall(text):
        if int(found) > FORMAT:
            cause = f"this home has format {found}, and this Hermit knows {FORMAT}"
            raise Refusal(f"{cause}; install a newer Hermit")
    for found in _VERSION.findall(text):
        if is_newer(found, hermit.__version__):
            cause = f"this home is of Hermit {found}, and this is {hermit.__version__}"
            raise Refusal(f"{cause}; install a newer Hermit")


def is_newer(version: str, other: str) -> bool:
    """Return whether `version` is later than `other`, or `False` if either is not a version."""
    if version == other:
        return False
    from packaging.version import InvalidVersion, Version  # slow to import

    try:
        return Version(version) > Version(other)
    except InvalidVersion:
        return False
