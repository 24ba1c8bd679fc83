"""Commits the files that a worker left in its scratch workspace, as the card's artifacts."""

import os
from dataclasses import replace
from pathlib import Path

from hermit.model.cards.card import Entry
from hermit.model.cards.events import EventType
from hermit.model.sessions.session import Session
from hermit.store.scan.files import read_content
from hermit.store.transaction.draft import Draft

_MAX_REASONS = 50


def keep_artifacts(draft: Draft, entry: Entry | None, session: Session) -> Session:
    """Add a session's artifacts to the draft, and return the session with the kept ones listed.

    A file that the operator has edited or attached is never overwritten or deleted.
    """
    deleted = _deleted_since_last_attempt(draft, entry, session) if entry else []
    paths = [*session.artifacts, *deleted]
    if not paths:
        return session
    head = draft.state.snapshot.head.commit
    committed = draft.home.git.tree(head, [_folder_of(paths[0])]) if head else {}

    def is_untouched(path: str) -> bool:
        earlier = draft.on_disk(path)
        return earlier is None or earlier.version == committed.get(path)

    attached = entry.card.attachments if entry else []
    for path in deleted:
        if is_untouched(path) and path not in attached:
            draft.write(path, None)
    kept, not_kept = [], list(session.not_kept)
    for path in session.artifacts:
        source = _source_of(session, path)
        try:
            content = read_content(source)
        except OSError as error:
            not_kept.append(f"{source}: {error.strerror}")
            continue
        if path in attached:
            not_kept.append(f"{source}: an attachment is at {path}")
        elif is_untouched(path) and not has_blocked_parent(draft.home.root, path):
            draft.write(path, content)
            kept.append(path)
        else:
            not_kept.append(f"{source}: something else, or an edit of yours, is at {path}")
    return replace(session, artifacts=tuple(kept), not_kept=tuple(not_kept[:_MAX_REASONS]))


def _deleted_since_last_attempt(draft: Draft, entry: Entry, session: Session) -> list[str]:
    """Return the artifacts of the previous session that this session's worker deleted.

    After a completion the workspace starts empty, so a file that is missing then was not deleted.
    """
    earlier_ids = entry.card.sessions[:-1]
    last = draft.state.ended_session(earlier_ids[-1]) if earlier_ids else None
    if last is None or last.outcome is EventType.COMPLETED or last.workspace != session.workspace:
        return []
    if session.outcome is not EventType.COMPLETED and not session.artifacts:
        return []  # the workspace itself may have been lost
    return [path for path in last.artifacts if not os.path.lexists(_source_of(session, path))]


def _folder_of(path: str) -> str:
    return "/".join(path.split("/")[:3])


def _source_of(session: Session, path: str) -> str:
    """Return the file in the workspace from which the artifact at `path` is copied."""
    return f"{session.workspace}{path.removeprefix(_folder_of(path))}"


def has_blocked_parent(root: Path, path: str) -> bool:
    """Return whether a file or a symbolic link is where this path needs a folder."""
    folders = (root / parent for parent in Path(path).parents)
    return any(each.is_symlink() or os.path.isfile(each) for each in folders)
