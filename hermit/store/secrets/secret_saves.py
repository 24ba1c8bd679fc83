"""Keeps secrets out of the home's commits, whether a person or Hermit wrote the file."""

import os
from collections.abc import Iterator
from contextlib import suppress

from hermit.model.errors import Unreadable
from hermit.model.secrets.redaction import IF_NO_SECRET, Redactor, describe
from hermit.model.text import decoded
from hermit.store.layout import SECRETS, FileRole, classify_path
from hermit.store.scan.files import File, Raced
from hermit.store.scan.index import Index
from hermit.store.scan.unchanged_cards import Listings
from hermit.store.secrets.known_secrets import KnownSecrets

_HELD = "so the file is not committed"
_TAKE_IT_OUT = f"take it out, and use pass_env with {SECRETS}"


def held_saves(index: Index, listings: Listings, secrets: KnownSecrets) -> dict[str, File]:
    """Return the files that were saved with a new secret, each with that as its fault.

    Such a file is left as it is. Redacting it would change what its author typed, and a command
    in it would then run with a wrong value.
    """
    held, committed = {}, listings.committed
    versions = set(committed.values())
    for path, file in listings.files.items():
        is_taken = file.version in versions or classify_path(path).role is FileRole.STRAY
        if file.fault or (is_taken and path in committed):
            continue
        if secrets.clean(path) != path and path not in committed:
            held[path] = file._replace(fault=f"its name holds a secret, {_HELD}; rename it")
        elif not is_taken and (faulty := _with_new_secret(index, file, listings, secrets)):
            held[path] = faulty
    return held


def _with_new_secret(
    index: Index, file: File, listings: Listings, secrets: KnownSecrets
) -> File | None:
    """Return the file with a fault if it holds a secret that its committed version lacks."""
    try:
        data = _searchable(index.content(file).data)
    except Raced:
        return None  # it cannot be committed either, until it has been looked at again
    if not secrets.may_be_in(data):
        return None
    redactor, name = secrets.redactor_for(file.path), os.path.basename(file.path)
    # A card may have been moved to another folder.
    earlier = (v for path, v in listings.committed.items() if os.path.basename(path) == name)
    old = {each for v in earlier for each in redactor.found_in(_searchable(index.home.git.blob(v)))}
    if (at := redactor.first_new(data, old)) is None:
        return None
    variables = redactor.variables_of(redactor.found_in(data) - old)
    fault = f"this line holds {describe(variables)}, {_HELD}; {_TAKE_IT_OUT}"
    fault += f"; {IF_NO_SECRET}" if variables else ""
    return file._replace(fault=fault, fault_line=data.count(b"\n", 0, at) + 1)


def _searchable(data: bytes) -> bytes:
    """Return a file's text in UTF-8, and then its bytes if they differ: it may be no text."""
    text = decoded(data).encode()
    return text if text == data else b"%b\n%b" % (text, data)


def redacted_file(path: str, data: bytes, redactor: Redactor) -> bytes:
    """Return a file's content with its secrets redacted.

    In YAML, a redacted value is quoted, since a bare `[redacted]` would be read as a list.
    """
    if path.endswith((".yaml", ".yml")):
        with suppress(Unreadable):
            data = _with_values_redacted(data, redactor)
    return redactor.clean_bytes(data)


def _with_values_redacted(data: bytes, redactor: Redactor) -> bytes:
    from hermit.store.yaml.rendering import as_json
    from hermit.store.yaml.splice import scalars
    from hermit.store.yaml.tree import load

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
