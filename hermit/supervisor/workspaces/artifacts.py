"""Chooses which files of a scratch workspace are committed to the home as artifacts."""

import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from hermit.model.secrets.archives import secrets_within
from hermit.model.secrets.redaction import Redactor
from hermit.model.secrets.secret_values import is_env_file
from hermit.model.text import short_path

MAX_BYTES = 25_000_000
MAX_FILES = 1_000
_MOST_REASONS = 20
_LONGEST_PATH = 400  # within the workspace; it also bounds how deep the home's folders get


class ArtifactSelection(NamedTuple):
    """The files of a scratch workspace to commit, and why the others are left out."""

    kept: list[str]  # relative to the workspace
    reasons: list[str]  # what stays behind, and why


def select(workspace: str, redactor: Redactor) -> ArtifactSelection:
    """Choose the files to commit, smallest first, within the limits and without any secret."""
    reasons: list[str] = []
    sizes: dict[str, int] = {}
    for name, size in _files(workspace, redactor, reasons):
        sizes[name] = size
        if len(sizes) > MAX_FILES:
            return ArtifactSelection([], [f"all of it is in {workspace}: over {MAX_FILES:,} files"])

    kept, bytes_left = [], MAX_BYTES
    for name in sorted(sizes, key=lambda each: sizes[each]):
        location = os.path.join(workspace, name)
        if sizes[name] > bytes_left:
            reasons.append(f"{location}: over the limit of 25 MB")
        elif reason := _unfit(location, name, redactor):
            reasons.append(f"{location}: {reason}")
        else:
            kept.append(name)
            bytes_left -= sizes[name]
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [f"and {len(reasons) - _MOST_REASONS} more in {workspace}"]
    return ArtifactSelection(sorted(kept), reasons)


def _files(workspace: str, redactor: Redactor, reasons: list[str]) -> Iterator[tuple[str, int]]:
    """Yield the name and size of each regular file, and add to `reasons` for what is skipped."""
    waiting = [workspace]
    while waiting:
        folder = waiting.pop()
        try:
            entries = [(each, each.stat(follow_symlinks=False)) for each in os.scandir(folder)]
        except OSError as error:
            reasons.append(f"{folder}: {error.strerror}")
            continue
        for entry, status in entries:
            if entry.name.lower().startswith((".git", "git~")) or is_env_file(entry.name):
                reasons.append(f"{entry.path}: not a name that the home's history can hold")
            elif not entry.name.isprintable():
                reasons.append(f"{entry.path!a}: its name cannot be shown")
            elif len(entry.path) - len(workspace) > _LONGEST_PATH:
                # Cleaned first, since a secret that is cut in two is no longer found.
                shown = short_path(redactor.clean(entry.path), len(workspace) + 80)
                reasons.append(f"{shown}: its path has over {_LONGEST_PATH} characters")
            elif stat.S_ISDIR(status.st_mode):
                waiting.append(entry.path)
            elif stat.S_ISREG(status.st_mode):
                yield os.path.relpath(entry.path, workspace), status.st_size
            else:
                reasons.append(f"{entry.path}: not a regular file")


def _unfit(location: str, name: str, redactor: Redactor) -> str | None:
    """Return why a file cannot be committed, if it is unreadable or holds a secret."""
    try:
        with open(location, "rb") as file:
            content = file.read()
    except OSError as error:
        return error.strerror
    holds_secret = secrets_within(content, redactor) or redactor.finds_in(os.fsencode(name))
    return "it holds a secret" if holds_secret else None
