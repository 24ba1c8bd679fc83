"""Reads the text for `--body -` and `--body-file`."""

import io
import os
import sys
from codecs import BOM_UTF16_LE
from typing import BinaryIO

from hermit.model.errors import Refusal

STANDARD_INPUT = "-"
BODY_FILE_HELP = "Read the body from this file. `--body -` reads standard input."


def read_body(body: str | None, body_file: str | None) -> str | None:
    """Return the body that the two flags give, or None if neither is given.

    Call this before the transaction, which holds the home's lock and may be tried twice.
    """
    if body_file is None and body != STANDARD_INPUT:
        return body
    if body_file is not None and body is not None:
        raise Refusal("--body and --body-file both give the body; use one of them")
    if body_file is None or body_file == STANDARD_INPUT:
        if sys.stdin.isatty():
            print("Type the body, and end it with Ctrl-D.", file=sys.stderr)
        return _read_text(sys.stdin.buffer, "standard input")
    try:
        with open(os.path.expanduser(body_file), "rb") as file:
            return _read_text(file, body_file)
    except OSError as error:
        raise Refusal(f"{body_file!r} cannot be read ({error.strerror}); check the path") from None


def _read_text(stream: BinaryIO, name: str) -> str:
    """Read a stream as text. This stops at a card's size limit, so that an endless one ends."""
    from hermit.store.layout import MAX_RECORD_BYTES

    data = stream.read(MAX_RECORD_BYTES + 1)
    if len(data) > MAX_RECORD_BYTES:
        raise Refusal(f"{name} is over the limit of 1 MB for a card; use `hermit card.attach`")
    not_text = f"{name} is not UTF-8 text; convert it, or use `hermit card.attach`"
    try:
        # PowerShell's `>` writes UTF-16.
        encoding = "utf-16" if data.startswith(BOM_UTF16_LE) else "utf-8-sig"
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except UnicodeDecodeError:
        raise Refusal(not_text) from None
    if "\0" in text:
        raise Refusal(not_text)
    if not text.strip():
        # A command that failed earlier in a pipeline must not wipe a card's body.
        raise Refusal(f"{name} is empty; for no body, write --body ''")
    return text
