"""Updates a home's `schemas/` folder to this version of Hermit."""

from functools import partial
from pathlib import Path

from hermit.model.cards.events import WATCHER, EventType
from hermit.store.home import Home
from hermit.store.scan.files import Content
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.schemas import schema_files


def stale_schemas(home: Home) -> dict[str, bytes]:
    """Return the correct content of each schema that is missing or differs, by path."""
    return {
        path: data
        for path, data in schema_files().items()
        if not (home.root / path).is_file() or (home.root / path).read_bytes() != data
    }


def update_schemas(draft: Draft) -> None:
    stale = stale_schemas(draft.home)
    write_schemas(draft, stale)
    for path in stale:
        draft.note(EventType.EDITED, path, WATCHER)


def write_schemas(draft: Draft, schemas: dict[str, bytes]) -> None:
    for path, data in schemas.items():
        # A draft replaces files only in board/ and state/. These hold nobody's edits.
        draft.commit_only(path, Content(data))
        draft.afterwards.append(partial(_write, draft.home.root / path, data))


def _write(file: Path, data: bytes) -> None:
    file.parent.mkdir(exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_bytes(data)
