"""Rewrites a home's records for a later file format.

Whoever raises `FORMAT` must add a row to `MIGRATIONS`.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from hermit.store.layout import ARTIFACTS, HOME_RECORD
from hermit.store.transaction.draft import Draft

Files = Mapping[str, bytes]


class Migration(NamedTuple):
    """One step that converts a home's files to the next format."""

    format: int  # the format that it converts to
    about: str  # a description for the user
    rewrite: Callable[[Files], Files]  # from all the files, by path, to all of them afterwards


# In order, one for each format after the first.
MIGRATIONS: tuple[Migration, ...] = ()


def due(present_format: int) -> list[Migration]:
    """Return the migrations that a home of this format needs, in order."""
    return [each for each in MIGRATIONS if each.format > present_format]


def changes(draft: Draft, migrations: list[Migration]) -> dict[str, bytes | None]:
    """Return each migrated file's new content, or None for a deleted one. Nothing is written."""
    if not migrations:
        return {}
    index = draft.state.index
    before = {
        path: index.content(file).data
        for path, file in index.scanner.under(["board", "state"]).items()
        if not (file.fault or path == HOME_RECORD or path.startswith(f"{ARTIFACTS}/"))
    }
    after: Files = dict(before)
    for migration in migrations:
        after = migration.rewrite(after)
    paths = sorted({*before, *after})
    return {path: after.get(path) for path in paths if before.get(path) != after.get(path)}
