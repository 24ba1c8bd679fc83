"""Recognises which tool a path to import belongs to, and calls that tool's reader."""

from os.path import expanduser
from pathlib import Path

from hermit.importers.batch import ImportBatch, Progress
from hermit.importers.sources import backlog, hermes
from hermit.importers.sources.claude_hermit import folder as claude_hermit
from hermit.model.errors import Refusal, Unreadable

_SQLITE = b"SQLite format 3\0"
_WANTED = (
    "give a Hermes kanban.db, the folder of hermitd or claude-code-hermit, or a Backlog.md project"
)


def read_source(typed: str, progress: Progress) -> ImportBatch:
    """Read the board at a path. Refuse a path that holds no known board, or several."""
    path = Path(expanduser(typed)).resolve()
    if not typed or not path.exists():
        raise Refusal(f"there is no {typed or 'path'}; {_WANTED}")
    try:
        places = {
            hermes.read: next(filter(_is_database, (path, path / "kanban.db")), None),
            claude_hermit.read: claude_hermit.folder_in(path),
            backlog.read: backlog.folder_in(path),
        }
    except Unreadable as error:
        raise Refusal(f"{path / backlog.ROOT_CONFIG}: {error}") from None
    found = [(read, place) for read, place in places.items() if place]
    if not found:
        if around := next(filter(backlog.is_backlog, path.parents[:3]), None):
            raise Refusal(f"{typed} is only a part of a Backlog.md project; import {around}")
        raise Refusal(f"{typed} is from no tool that Hermit knows; {_WANTED}")
    if len(found) > 1:
        listed = " and ".join(str(place) for _, place in found)
        raise Refusal(f"{typed} holds more than one source; import {listed} one at a time")
    ((read, place),) = found
    batch = read(place, progress)
    for board in sorted(place.parent.glob("kanban/boards/*/kanban.db")) if place.is_file() else []:
        batch.warn(board.parent.name, f"this is another board: hermit board.import {board}")
    return batch


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE
