"""Finds secrets inside compressed files and archives: gzip, bzip2, xz, tar and zip."""

from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from io import BytesIO
from mmap import mmap
from typing import IO

from hermit.model.secrets.redaction import Redactor

MOST_UNPACKED = 200_000_000  # bytes, of all that one file holds
_MOST_NESTED = 4  # a .tgz counts twice
_CHUNK = 65_536
_MODULES = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}


def secrets_within(content: bytes | mmap, redactor: Redactor) -> set[bytes]:
    """Return the secrets that a file's content holds, as it is or unpacked."""
    found, bytes_left = set[bytes](), MOST_UNPACKED

    def search(data: bytes | mmap, depth: int) -> None:
        nonlocal bytes_left
        found.update(redactor.found_in(data))
        for member in _members(data) if depth < _MOST_NESTED else ():
            if bytes_left <= 0:
                return
            unpacked = _read(member, bytes_left)
            bytes_left -= len(unpacked)
            search(unpacked, depth + 1)

    if redactor.knows_any:
        search(content, 0)
    return found


def _members(data: bytes | mmap) -> Iterator[IO[bytes]]:
    """Yield the files of an archive, as far as it can be read. Other data has none."""
    with suppress(Exception):  # each format has errors of its own for damaged data
        if data[:4] == b"PK\x03\x04":
            archive = import_module("zipfile").ZipFile(BytesIO(data[:MOST_UNPACKED]))
            for entry in archive.infolist():
                with suppress(Exception):  # it is encrypted, and the next may not be
                    yield archive.open(entry)
        elif data[257:262] == b"ustar":
            with import_module("tarfile").open(fileobj=BytesIO(data[:MOST_UNPACKED])) as tar:
                yield from (tar.extractfile(entry) for entry in tar if entry.isfile())
        for start, module in _MODULES.items():
            if data[: len(start)] == start:
                yield import_module(module).open(BytesIO(data[:MOST_UNPACKED]))


def _read(file: IO[bytes], most: int) -> bytes:
    """Return about `most` bytes of a file, or all that comes before its end or its damage."""
    content = BytesIO()
    with suppress(Exception), file:
        while content.tell() < most and (chunk := file.read1(_CHUNK)):  # type: ignore[attr-defined]
            content.write(chunk)
    return content.getvalue()
