"""Collects a transaction's changes in memory. Nothing on disk changes until it is applied."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from hermit.model.cards import transitions
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Event, EventType, Status
from hermit.model.errors import Refusal, Unreadable
from hermit.model.ids import new_card_id
from hermit.store.git.commits import CommitNote, PendingCommit
from hermit.store.git.git import Version
from hermit.store.layout import HOME_RECORD, SESSIONS, card_path, classify_path, is_scanned
from hermit.store.scan.files import Content, File
from hermit.store.scan.home_state import HomeState
from hermit.store.secrets.secret_saves import redacted_file
from hermit.store.transaction.journal import Replacement
from hermit.store.transaction.reopening import with_hold_if_unapproved

# The fields of a card in which `[redacted]` can stand for a secret, and do no harm.
PROSE = ("title", "body", "goal", "tags")


class Unwritable(Refusal):
    """A card that reads well, but cannot be changed without harm to what its author typed."""

    def __init__(self, path: str, message: str, file: File | None) -> None:
        super().__init__(f"{path}: {message}")
        self.message, self.file = message, file


class Draft:
    """The file changes and the commits of a transaction, while they are still in memory."""

    def __init__(self, state: HomeState) -> None:
        self.state = state
        self.board, self.now, self.home = state.board, state.now, state.home
        self.commits: list[PendingCommit] = []
        self.changed_cards: set[str] = set()
        self.has_redacted = False
        self.afterwards: list[Callable[[], object]] = []  # run once it is committed
        self._index = state.index
        self._open = PendingCommit()
        self._written: dict[str, Content | None] = {}
        self._committed: dict[str, Version | None] = {}
        self._found: dict[str, File | None] = {}
        self._consumed: list[File] = []

    def on_disk(self, path: str) -> File | None:
        """Return the file that is at a path on disk, whatever this draft has written there."""
        snapshot = self.state.snapshot
        if path not in self._found:
            listed = is_scanned(path) and not snapshot.leaves_out(path)
            self._found[path] = (
                snapshot.files.get(path) if listed else self._index.scanner.read_file(path)
            )
        return self._found[path]

    def content(self, path: str) -> Content | None:
        """Return what a path will hold after this draft, or `None` if it will have no file."""
        if path in self._written:
            return self._written[path]
        file = self.on_disk(path)
        return self._index.content(file) if file else None

    def write(self, path: str, content: Content | None) -> None:
        """Replace a file, or remove it for `None`. A secret that this would add is redacted."""
        self._write_as_is(path, self.redacted(path, content) if content else None)

    def _write_as_is(self, path: str, content: Content | None) -> None:
        self.place(path, content)
        self._open.files[path] = content

    def place(self, path: str, content: Content | None) -> None:
        """Replace or remove a file on disk without committing it, for what git has already."""
        if (file := self.on_disk(path)) and file.fault:
            raise Refusal(f"{path}:{file.fault_line}: {file.fault}")
        self._written[path] = content

    def keep(self, path: str) -> None:
        """Commit a path as it is."""
        self.commit_only(path, self.content(path))

    def commit_only(self, path: str, content: Content | None) -> None:
        """Commit content at a path, and leave the disk alone. A new secret is redacted."""
        self._open.files[path] = self.redacted(path, content) if content else None

    def redacted(self, path: str, content: Content) -> Content:
        """Return a path's content, redacted if it has a secret that git does not have there."""
        secrets, git, head = self.state.secrets, self.home.git, self.state.snapshot.head.commit
        if not secrets.may_be_in(content.data):
            return content
        redactor = secrets.redactor_for(path)
        if redactor is secrets.redactor and (path.startswith(SESSIONS) or path == HOME_RECORD):
            redactor = secrets.for_code  # a password may be a word that Hermit writes there itself
        version = git.tree(head, [path]).get(path) if head else None
        old = redactor.found_in(git.blob(version)) if version else set()
        if redactor.first_new(content.data, old) is None:
            return content
        self.has_redacted = True
        return content._replace(data=redacted_file(path, content.data, redactor))

    def clean(self, text: str) -> str:
        """Return the text with each secret redacted."""
        cleaned = self.state.secrets.clean(text)
        self.has_redacted |= cleaned != text
        return cleaned

    def clean_fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Return a card's fields, with its prose redacted."""
        prose = {name: fields[name] for name in PROSE if fields.get(name)}
        return {**fields} | {
            name: self.clean(value) if isinstance(value, str) else tuple(map(self.clean, value))
            for name, value in prose.items()
        }

    def consume(self, late_save: File) -> None:
        """Delete a late save when the draft is applied, now that it has been taken."""
        self._consumed.append(late_save)

    def note(self, event: str, id: str, by: str, text: str | None = None) -> None:
        """Add an event to the message of the current commit."""
        self._open.notes.append(CommitNote(event, self.clean(id), by, text and self.clean(text)))

    def lead(self, note: CommitNote) -> None:
        """Put an event first in the current commit's message, though it was known only last."""
        self._open.notes.insert(0, note._replace(text=note.text and self.clean(note.text)))

    def seal(self, author: str | None = None) -> None:
        """End the current commit and start another.

        Its author is who caused its first event. The events of `author`, if given, are put first.
        """
        commit, self._open = self._open, PendingCommit()
        if author:
            commit.notes.sort(key=lambda note: note.by != author)
        hash_name = self.home.git.hash_name
        for path, content in list(commit.files.items()):
            version = content and content.version(hash_name)
            if version == self._version_in_git(path):
                del commit.files[path]
            self._committed[path] = version
        if commit.files:
            self.commits.append(commit)

    def _version_in_git(self, path: str) -> Version | None:
        if path in self._committed:
            return self._committed[path]
        if not is_scanned(path) or self.state.snapshot.leaves_out(path):
            return "unknown"
        return self.state.snapshot.committed.get(path)

    def replacements(self) -> list[Replacement]:
        """Return the changes that applying this draft makes to the files on disk."""
        changes = [Replacement(f.path, f.location, f.version, None) for f in self._consumed]
        for path, content in self._written.items():
            file = self.on_disk(path)
            expected = file.version if file else None
            if expected != (content and content.version(self.home.git.hash_name)):
                changes.append(Replacement(path, f"{self.home.root}/{path}", expected, content))
        return changes

    def new_entry(self, card: Card, status: Status, card_id: str | None = None) -> Entry:
        """Return an entry with an unused id for a new card.

        Nothing is written until `log` is called with the card's text as `source`.
        """
        while card_id is None or self.state.cards.has(card_id):
            card_id = new_card_id(self.clean(card.title))
        path = card_path(card_id, status, self.now)
        return Entry.of(card_id, status, path, replace(card, log=()))

    def log(
        self, entry: Entry, *events: Event, source: Content | None = None, **fields: Any
    ) -> Entry:
        """Add events to a card's log, set its fields, and move it where the events say.

        This is the only way in which a card changes. `source` is the text to start from, in place
        of the card's file. Returns the card's new entry.
        """
        from hermit.store.yaml.card_text import bytes_to_reserve, rewrite

        checked = with_hold_if_unapproved(self, entry, events)
        events = tuple(replace(e, text=self.clean(e.text)) if e.text else e for e in checked)
        fields, status = self.clean_fields(fields), entry.status
        for event in events:
            transitions.check(event, status)
            status = event.to or status
        path = self._path_for(entry, status)
        old = source or self.content(entry.path)
        assert old, f"{entry.path} is on the board, so it has a file"
        zone = self.board.config.zone
        reserve = bytes_to_reserve(events, is_running=entry.tally.open_session is not None)
        try:
            data, card = rewrite(old.data, fields, (*entry.card.log, *events), zone, reserve)
        except Unreadable as error:
            raise Unwritable(entry.path, str(error), self._first_file(entry)) from None

        content = old._replace(data=data)
        self._index.remember(card, content.version(self.home.git.hash_name), zone)
        self._write_as_is(path, content)
        if path != entry.path:
            self.write(entry.path, None)
        for event in events:
            self.note(event.event, entry.id, event.by, _subject_text(event, entry))
        self.changed_cards.add(entry.id)
        self.board.cards[entry.id] = Entry.of(entry.id, status, path, card)
        return self.board.cards[entry.id]

    def _path_for(self, entry: Entry, status: Status) -> str:
        unfiled = status is Status.ARCHIVED and entry.path.count("/") == 2
        if status is classify_path(entry.path).status and not unfiled:
            return entry.path
        path = card_path(entry.id, status, self.now, entry.path[entry.path.rindex(".") :])
        if self._written.get(path) or (path not in self._written and self.on_disk(path)):
            raise Refusal(f"{path} is in the way of {entry.path}; remove one of them")
        return path

    def _first_file(self, entry: Entry) -> File | None:
        """Return the card's file as it is on disk, wherever this draft has moved it since."""
        files = (self.on_disk(entry.path), *self._found.values())
        return next((f for f in files if f and classify_path(f.path).name == entry.id), None)


def _subject_text(event: Event, entry: Entry) -> str | None:
    """Return what a commit's subject says after the event's name."""
    if event.event in (EventType.FILED, EventType.MOVED):
        return f"to {event.to}"
    return event.text or (entry.card.title if event.event is EventType.CREATED else None)
