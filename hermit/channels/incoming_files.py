"""The limits on files that the operator sends in a chat, their safe names, and their download."""

import re
import time
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from hermit.channels.transport import BadToken, IncomingFile, Unavailable, Undeliverable
from hermit.model.rules.proxies import BadProxy

_MAX_MEGABYTES = 20  # Telegram gives a bot no larger file
MAX_BYTES = _MAX_MEGABYTES * 2**20
MAX_FILES = 10  # in one message
TOO_LARGE = f"it is larger than {_MAX_MEGABYTES} MB"
_LONGEST_STEM, _LONGEST_SUFFIX = 50, 10  # characters, of up to 4 bytes each
_PATIENCE = 120.0  # seconds for one file
_SILENCE = 20.0  # seconds in which nothing arrives


def with_safe_names(files: Sequence[IncomingFile]) -> tuple[IncomingFile, ...]:
    """Return the files with names that differ, and mean nothing to a shell or a file system."""
    named: dict[str, IncomingFile] = {}
    for file in files:
        base = PurePosixPath(unicodedata.normalize("NFKC", file.name).replace("\\", "/")).name
        path = PurePosixPath(re.sub(r"[^\w.-]+", "_", base).strip("._-") or "file")
        stem, suffix = path.stem[:_LONGEST_STEM], path.suffix[:_LONGEST_SUFFIX]
        name, number = stem + suffix, 1
        while name.casefold() in named:
            number += 1
            name = f"{stem}-{number}{suffix}"
        named[name.casefold()] = replace(file, name=name)
    return tuple(named.values())


def limit_exceeded(files: Sequence[IncomingFile]) -> str | None:
    """Return which limit a message's files exceed, by what the service says of them, if any."""
    if len(files) > MAX_FILES:
        return f"I take at most {MAX_FILES} files in one message"
    too_large = next((file for file in files if file.size > MAX_BYTES), None)
    return cannot_take(too_large, TOO_LARGE) if too_large else None


def cannot_take(file: IncomingFile, cause: str) -> str:
    """Return the words that tell the operator why a file was not taken."""
    return f"I could not take {file.name}: {cause}"


def download_url(url: str) -> bytes:
    """Return the file at an address, and stop as soon as it proves too large.

    The address may hold a token, so no error repeats it.
    """
    import httpx

    from hermit.system.http_client import http_client

    data, deadline = bytearray(), time.monotonic() + _PATIENCE
    try:
        with (
            http_client(_SILENCE) as client,
            client.stream("GET", url, follow_redirects=True) as response,
        ):
            if not response.is_success:
                is_temporary = response.is_server_error or response.status_code == 429
                kind = Unavailable if is_temporary else Undeliverable
                raise kind(f"its download was answered with HTTP {response.status_code}")
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > MAX_BYTES:
                    raise Undeliverable(TOO_LARGE)
                if time.monotonic() > deadline:
                    raise Undeliverable(f"its download took more than {_PATIENCE:.0f} seconds")
    except BadProxy as error:
        raise BadToken(str(error)) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unavailable(f"its download failed ({type(error).__name__})") from None
    return bytes(data)


def read_local(path: Path) -> bytes:
    """Return a file that the chat service has put on this machine, unless it is too large."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Unavailable(f"it cannot be read on this machine ({error.strerror})") from None
    if len(data) > MAX_BYTES:
        raise Undeliverable(TOO_LARGE)
    return data
