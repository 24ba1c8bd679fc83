"""Finds and hashes the files that a card's patterns name, such as `src/**` or `dist/*.whl`.

A pattern that matches a folder matches all the files in it. One that starts with `!` takes files
away from the others.
"""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from wcmatch import glob

from hermit.model.errors import Refusal
from hermit.model.home_names import NESTED_NAMES
from hermit.system.folders import walk_files

MAX_FILES = 200_000
_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.NODOTDIR | glob.GLOBTILDE
# Tools write these folders as a side effect, so a wildcard does not lead into them.
_SKIPPED = frozenset(
    {".git", *NESTED_NAMES, ".venv", "node_modules", "__pycache__"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache"}
)
# A file that was written this recently could change again without changing its times.
_RECENT_NS = 2_000_000_000

# By file name: the file's size and times when it was hashed, and its hash.
HashCache = dict[str, list[str]]


def is_absolute(pattern: str) -> bool:
    """Return whether a pattern names the same files from any folder."""
    return pattern.strip().startswith(("/", "~"))


def included(patterns: Iterable[str]) -> list[str]:
    """Return the patterns that add files."""
    return [each for each in patterns if not each.startswith("!")]


@contextmanager
def _refusing_if_invalid(pattern: str) -> Iterator[None]:
    """Turn the error of a pattern that cannot be used into a `Refusal`."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:  # the library does not export the classes of its errors
        raise Refusal(f"the pattern {pattern[:200]!r} cannot be used: {error}") from None


def among(names: Iterable[str], pattern: str) -> list[str]:
    """Return those of the file names that a pattern matches."""
    with _refusing_if_invalid(pattern):
        pattern = os.path.normpath(os.path.expanduser(pattern.strip()))
        within = "**" if pattern == "." else f"{pattern}/**"
        matcher = glob.compile([pattern, within, glob.escape(pattern)], flags=_FLAGS)
    skipped = _SKIPPED - {*pattern.split("/")}
    return [name for name in names if matcher.match(name) and skipped.isdisjoint(name.split("/"))]


def without_excluded(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """Return the names, sorted, that no pattern with a `!` matches."""
    kept = set(names)
    for pattern in (each[1:] for each in patterns if each.startswith("!")):
        kept -= {*among(kept, pattern)}
    return sorted(kept)


def files_in(directory: str, pattern: str) -> list[str]:
    """Return the names of the files that a pattern matches, as seen from a directory.

    Raises `Refusal` if that means looking at too many, or if the pattern cannot be used.
    """
    names = []
    for name in _candidates(directory, pattern.strip()):
        names.append(name)
        if len(names) > MAX_FILES:
            raise Refusal(f"`{pattern}` covers more than {MAX_FILES:,} files; narrow it")
    return among(dict.fromkeys(names), pattern)


def _candidates(directory: str, pattern: str) -> Iterator[str]:
    """Yield the files in and under what matches the part of a pattern before its first `**`.

    The library's own walk for `**` would go through every file of `.git` and `node_modules`.
    """
    start = re.split(r"(?:^|(?<=/))(?:\*\*|[^/{]*\{[^}]*/)", pattern, maxsplit=1)[0] or "."
    skipped = _SKIPPED - {*pattern.split("/")}
    with _refusing_if_invalid(pattern):
        found = [os.path.expanduser(pattern)]  # a name such as `app/[id].tsx` may be meant as it is
        found += glob.glob(start, root_dir=directory, flags=_FLAGS & ~glob.NODOTDIR)
    for name in dict.fromkeys(map(os.path.normpath, found)):
        location = os.path.join(directory, name)
        if not os.path.isdir(location):
            yield from [name] if os.path.lexists(location) else []
        elif os.path.basename(name) not in skipped:
            prefix = "" if name == "." else os.path.join(name, "")
            for file in walk_files(location, skip=lambda folder: folder.name in skipped):
                yield prefix + file.path[len(location) :].lstrip("/")


def hashes_of(directory: str, names: Iterable[str], cache: HashCache) -> dict[str, str]:
    """Return a hash of each file that still exists, and keep `cache` up to date."""
    hashes = {}
    for name in names:
        with suppress(FileNotFoundError):
            hashes[name] = _hash(os.path.join(directory, name), cache)
    return hashes


def _hash(location: str, cache: HashCache) -> str:
    status = os.stat(location) if os.path.isfile(location) else os.lstat(location)
    if not stat.S_ISREG(status.st_mode):
        return os.readlink(location) if stat.S_ISLNK(status.st_mode) else "special"
    stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    if (known := cache.get(location)) and known[0] == stamp:
        return known[1]
    is_settled = status.st_ctime_ns < time.time_ns() - _RECENT_NS
    with open(location, "rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    if is_settled:
        cache[location] = [stamp, found]
    return found
