"""Keeping secrets out of the home's commits, whether a person or Hermit wrote the file."""

import os
from collections.abc import Iterator
from contextlib import suppress

from hermit.model.errors import Unreadable
from hermit.model.redaction import Redactor
from hermit.store.files import File, Raced
from hermit.store.index import Index
from hermit.store.known_secrets import KnownSecrets
from hermit.store.layout import SECRETS, Role, place_of
from hermit.store.resting import Listings

_HELD = "so the file is not committed"
_IN_A_LINE = f"this line holds a secret, {_HELD}; take it out, and use pass_env with {SECRETS}"


def held_saves(index: Index, listings: Listings, secrets: KnownSecrets) -> dict[str, File]:
    """Return the files that were saved with a new secret, each with that as its fault.

    Such a file is left as it is. Redacting it would change what its author typed, and a command
    in it would then run with a wrong value.
    """
    held, committed = {}, listings.committed
    versions = set(committed.values())
    for path, file in listings.files.items():
        is_taken = file.version in versions or place_of(path).role is Role.STRAY
        if file.fault or (is_taken and path in committed):
            continue
        if secrets.clean(path) != path and path not in committed:
            held[path] = file._replace(fault=f"its name holds a secret, {_HELD}; rename it")
        elif not is_taken and (line := _line_of_new_secret(index, file, listings, secrets)):
            held[path] = file._replace(fault=_IN_A_LINE, fault_line=line)
    return held


def _line_of_new_secret(
    index: Index, file: File, listings: Listings, secrets: KnownSecrets
) -> int | None:
    try:
        data = _as_utf8(index.content(file).data)
    except Raced:
        return None  # it cannot be committed either, until it has been looked at again
    if not secrets.may_be_in(data):
        return None
    redactor, name = secrets.redactor_for(file.path), os.path.basename(file.path)
    # A card may have been moved to another folder.
    earlier = (v for path, v in listings.committed.items() if os.path.basename(path) == name)
    old = {each for v in earlier for each in redactor.found_in(_as_utf8(index.home.git.blob(v)))}
    at = redactor.first_new(data, old)
    return None if at is None else data.count(b"\n", 0, at) + 1


def _as_utf8(data: bytes) -> bytes:
    is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return data.decode("utf-16", errors="replace").encode() if is_utf16 else data


def redacted_file(path: str, data: bytes, redactor: Redactor) -> bytes:
    """Return a file without its secrets. YAML stays readable, though the mark is a list."""
    if path.endswith((".yaml", ".yml")):
        with suppress(Unreadable):
            data = _with_values_redacted(data, redactor)
    return redactor.clean_bytes(data)


def _with_values_redacted(data: bytes, redactor: Redactor) -> bytes:
    from hermit.store.rendering import as_json
    from hermit.store.splice import scalars
    from hermit.store.yaml_tree import load

    document = load(data)

    def parts() -> Iterator[str]:
        at = 0
        for node in scalars(document.root) if document.root else ():
            if node.text and (cleaned := redactor.clean(node.text)) != node.text:
                typed = document.text[node.start : node.end]
                yield document.text[at : node.start] + as_json(cleaned)
                at = node.start + len(typed.rstrip())
        yield document.text[at:]

    return "".join(parts()).encode(document.encoding)
