"""Rewriting a home's records for a later format. Raising `FORMAT` takes a row in `MIGRATIONS`."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from hermit.store.layout import ARTIFACTS, HOME_RECORD
from hermit.store.transaction.draft import Draft

Files = Mapping[str, bytes]


class Migration(NamedTuple):
    format: int  # that it leads to
    about: str  # for the user
    rewrite: Callable[[Files], Files]  # from all the files, by path, to all of them afterwards


# In order, one for each format after the first.
MIGRATIONS: tuple[Migration, ...] = ()


def due(present_format: int) -> list[Migration]:
    return [each for each in MIGRATIONS if each.format > present_format]


def changes(draft: Draft, migrations: list[Migration]) -> dict[str, bytes | None]:
    """What each file that changes would hold, or None if it goes. Nothing is written."""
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
