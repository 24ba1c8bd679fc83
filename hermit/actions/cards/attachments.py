"""Attaches files to cards. Each file is read and checked before the home is locked."""

import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from hermit.actions.cards import worker_news
from hermit.actions.cards.artifacts import has_blocked_parent
from hermit.model.cards.card import Entry
from hermit.model.cards.events import Event, EventType
from hermit.model.errors import Refusal
from hermit.model.secrets.archives import secrets_within
from hermit.model.secrets.redaction import Redactor
from hermit.model.secrets.secret_values import is_env_file
from hermit.model.settings.profile import Profile
from hermit.store.attachment_paths import attachments_folder
from hermit.store.home import Home
from hermit.store.layout import MAX_FILE_BYTES, FileRole, classify_path
from hermit.store.scan.files import Content
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.workers.environment import read_secrets
from hermit.workers.secrets import secrets_of_card

_LONGEST_STEM, _LONGEST_SUFFIX = 150, 20  # in bytes; a file system allows 255 for a name


class Attachment(NamedTuple):
    """A file that has been read and checked, and is ready to be attached to a card."""

    name: str
    content: Content


def read_for_operator(state: HomeState, typed: str) -> Attachment:
    """Read a file that the operator names, and refuse one that must not be committed."""
    _require_readable_secrets(state.home)
    return _read(typed, os.path.realpath(os.path.expanduser(typed)), state.secrets.values)


def read_for_worker(
    state: HomeState, entry: Entry, typed: str, workspace: str, profile: Profile
) -> Attachment:
    """Read a file in a worker's workspace, and refuse one that must not be committed."""
    if "\0" in typed:
        raise Refusal("a path cannot hold a null character; give the file's name")
    directory = os.path.realpath(workspace)
    location = os.path.realpath(os.path.join(directory, typed))
    if os.path.commonpath([directory, location]) != directory:
        raise Refusal(f"{typed} is outside your workspace; attach a file in {workspace}")
    _require_readable_secrets(state.home)
    return _read(typed, location, secrets_of_card(state, entry, profile))


def _require_readable_secrets(home: Home) -> None:
    if problems := read_secrets(home)[1]:
        # If the secrets file is unreadable, the attachment cannot be checked for its values.
        raise Refusal(str(problems[0]))


def _read(typed: str, location: str, secrets: Iterable[str]) -> Attachment:
    try:
        _require_small_regular_file(typed, os.lstat(location))
        with open(os.open(location, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1) or b""
    except OSError as error:
        raise Refusal(f"{typed} cannot be read ({error.strerror}); check the path") from None
    _require_small(typed, len(data))  # it may have grown
    name = _safe_name(os.path.basename(typed))
    redactor = Redactor(secrets)
    if is_env_file(os.path.basename(location)) or is_env_file(name):
        raise Refusal(f"{typed} is an env file, which is never committed; attach another file")
    if redactor.finds_in(f"{name}/{os.path.basename(typed)}".encode(errors="replace")):
        raise Refusal("that file's name holds a secret, and would be committed; rename it")
    if secrets_within(data, redactor):
        raise Refusal(f"{typed} holds a secret, and would be committed; attach a copy without it")
    return Attachment(name, Content(data))


def _require_small_regular_file(typed: str, status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise Refusal(f"{typed} is not a regular file; attach one file, such as an archive")
    _require_small(typed, status.st_size)


def _require_small(typed: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Refusal(f"{typed} is over the limit of 25 MB; give its path in a comment instead")


def _safe_name(name: str) -> str:
    """Return a version of a file name that is not special to git, and fits any file system."""
    name = re.sub(r"[^\w.+ -]", "_", unicodedata.normalize("NFC", name))
    stem, suffix = os.path.splitext(re.sub(r"^[. -]", "_", name))
    return (_cut(stem, _LONGEST_STEM) + _cut(suffix, _LONGEST_SUFFIX)).rstrip(". ") or "_"


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


def attach(
    draft: Draft, entry: Entry, attachment: Attachment, by: str, *, notify_worker: bool = True
) -> tuple[Entry, str]:
    """Attach a file to a card, and return the card and the file's path in the home.

    No file is ever replaced: a name that is taken gets a number. Attaching the same file again
    changes nothing.
    """
    folder = attachments_folder(entry)
    _require_usable(draft, entry, f"{folder}/{attachment.name}")
    version = attachment.content.version(draft.home.git.hash_name)
    for path in _paths_for(folder, attachment.name):
        if not os.path.lexists(draft.home.root / path):
            break
        existing = draft.on_disk(path)
        if existing and existing.version == version and path in entry.card.attachments:
            return entry, path
    draft.write(path, attachment.content)
    name = os.path.basename(path)
    entry = draft.log(
        entry, Event(at=draft.now, event=EventType.ATTACHED, by=by, source=path, text=name)
    )
    if notify_worker:
        worker_news.report_attachment(draft, entry, by, path)
    return entry, path


def _require_usable(draft: Draft, entry: Entry, path: str) -> None:
    # The first id is from the log, which may have come from another clone.
    is_one_name = "/" not in entry.first_id and entry.first_id not in (".", "..")
    if not is_one_name or classify_path(path).role is not FileRole.PLAIN:
        cause = f"{entry.id} was created as {entry.first_id!r}, which cannot name a folder"
        raise Refusal(f"{cause}; copy the card under a new name")
    if has_blocked_parent(draft.home.root, path):
        raise Refusal(f"a file or a link is in the way of {os.path.dirname(path)}/; move it away")


def _paths_for(folder: str, name: str) -> Iterator[str]:
    yield f"{folder}/{name}"
    stem, suffix = os.path.splitext(name)
    for number in count(2):
        yield f"{folder}/{stem}-{number}{suffix}"
