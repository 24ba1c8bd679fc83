"""Keeps a forge's responses on disk, so that the next poll can ask only whether they changed."""

import os
import zlib
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

MOST_FILES, MOST_BYTES = 2_000, 50_000_000
_WRITES_BETWEEN_PRUNINGS = 50


class CachedResponse(NamedTuple):
    """A response that may be used again if the forge says that its ETag is still current."""

    etag: str
    link: str  # the Link header, which says whether there is a next page
    content: bytes


class ResponseCache:
    """A folder with one file for each address. Deleting or damaging a file loses nothing."""

    def __init__(self, folder: Path, token: str) -> None:
        """Set up the cache. Each token has its own entries, since accounts differ."""
        self._folder, self._token = folder, token
        self._writes = 0

    def get(self, url: str) -> CachedResponse | None:
        """Return the last response from an address, or None if none is kept."""
        try:
            etag, link, content = self.read(url).split(b"\n", 2)
            return CachedResponse(etag.decode("ascii"), link.decode(), content)
        except ValueError:
            return None

    def put(self, url: str, response: CachedResponse) -> None:
        """Keep the response from an address."""
        etag, link, content = response
        self.write(url, b"\n".join([etag.encode(), link.encode(), content]))

    def read(self, name: str) -> bytes:
        """Return what is kept under a name. It is empty if the file is missing or damaged."""
        file = self._file(name)
        try:
            os.utime(file)
            return zlib.decompress(file.read_bytes())
        except (OSError, zlib.error):
            return b""

    def write(self, name: str, data: bytes) -> None:
        """Keep data under a name, if the disk allows.

        The file is written in place: zlib's checksum tells a reader when it is not whole.
        """
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file(name).touch(mode=0o600)
            self._file(name).write_bytes(zlib.compress(data, 1))
            if self._writes % _WRITES_BETWEEN_PRUNINGS == 0:
                self._prune()
            self._writes += 1

    def _prune(self) -> None:
        """Delete the files that were used longest ago, until the rest fit the limits."""
        stats = {file: file.stat() for file in self._folder.glob("*.response")}
        size = 0
        for count, file in enumerate(sorted(stats, key=lambda each: -stats[each].st_mtime_ns), 1):
            size += stats[file].st_size
            if count > MOST_FILES or size > MOST_BYTES:
                file.unlink(missing_ok=True)

    def _file(self, name: str) -> Path:
        digest = sha256(f"{self._token} {name}".encode()).hexdigest()[:32]
        return self._folder / f"{digest}.response"
