"""The actions that add, remove, enable and disable the file of a routine, or one like it."""

from collections.abc import Mapping
from typing import TypeVar

from hermit.actions.intake.intake import take_file
from hermit.actions.settings import require_no_secret
from hermit.model.cards.events import OPERATOR, EventType
from hermit.model.cards.template import Template
from hermit.model.errors import Refusal, Unreadable
from hermit.model.flows.flow import Flow
from hermit.model.ids import resolve
from hermit.model.proposals.proposal import FILE_NAME
from hermit.model.schedules.reminder import Reminder
from hermit.store.layout import classify_path
from hermit.store.scan.files import Content
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.store.transaction.draft import Draft
from hermit.store.yaml import splice
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.rendering import render
from hermit.store.yaml.schemas import editor_hint
from hermit.store.yaml.tree import load

T = TypeVar("T", bound=Template)
R = TypeVar("R", bound=Template | Flow | Reminder)


def find(
    state: HomeState, known: Mapping[str, SavedRecord[R]], typed: str, noun: str
) -> tuple[SavedRecord[R], R]:
    """Return the record that `typed` names, and refuse if its file is unreadable.

    Any unambiguous part of the name will do.
    """
    saved = known[resolve(typed.lower(), known, noun, f"{noun}.list")]
    if saved.record is None:
        raise Refusal(str(state.problem_of(saved)))
    return saved, saved.record


def file_named(draft: Draft, folder: str, name: str) -> str | None:
    """Return the path of the file with this name in `folder`, even one that this draft adds."""
    path, snapshot = f"{folder}/{name}.yaml", draft.state.snapshot
    same = (each for each in snapshot.files if classify_path(each) == classify_path(path))
    if (file := draft.on_disk(path)) and file.fault:
        return path
    return path if draft.content(path) else next(same, None)


def add(
    draft: Draft,
    folder: str,
    typed_name: str,
    record: Template | Flow | Reminder,
    by: str = OPERATOR,
) -> str:
    """Write a new flow, routine, watch or reminder into `folder`, and return its path."""
    name, noun = typed_name.strip().lower(), type(record).__name__.lower()
    if not FILE_NAME.fullmatch(name):
        raise Refusal(f"{typed_name[:80]!r} cannot name a {noun}; use letters, digits and dashes")
    path = f"{folder}/{name}.yaml"
    if existing := file_named(draft, folder, name):
        raise Refusal(f"{existing} exists already; edit that file, or choose another name")
    data = render(record, editor_hint(noun, path))
    try:
        read_record(type(record), load(data), draft.board.config.zone)
    except Unreadable as error:
        raise Refusal(str(error)) from None
    require_no_secret(draft.state, f"{typed_name}\n{data.decode()}", f"that {noun}")
    draft.write(path, Content(data))
    draft.note(EventType.CREATED, path, by)
    return path


def set_enabled(draft: Draft, saved: SavedRecord[T], enabled: bool) -> None:
    """Enable or disable a routine or watch, by editing the `enabled` key of its file."""
    path = saved.file.path
    draft.state.unapproved.refuse_changing(path)
    if saved.record and saved.record.enabled == enabled:
        return
    take_file(draft, path)
    content = draft.content(path)
    assert content, "it was just read"
    try:
        document = splice.set_key(load(content.data), "enabled", None if enabled else False)
    except Unreadable as error:
        raise Refusal(f"{path}: {error}") from None
    draft.write(path, content._replace(data=document.encode()))
    draft.note("enabled" if enabled else "disabled", path, OPERATOR)


def switch(
    draft: Draft, known: Mapping[str, SavedRecord[T]], typed: str, noun: str, enabled: bool
) -> str:
    """Enable or disable the routine or watch that `typed` names, and return its full name."""
    saved, _ = find(draft.state, known, typed, noun)
    set_enabled(draft, saved, enabled)
    return saved.name


def remove(
    draft: Draft, known: Mapping[str, SavedRecord[R]], typed: str, noun: str, by: str = OPERATOR
) -> SavedRecord[R]:
    """Delete the file of a routine, watch or reminder, even an unreadable one, and return it.

    Its last save is committed first, so nothing is lost.
    """
    saved = known[resolve(typed.lower(), known, noun, f"{noun}.list")]
    take_file(draft, saved.file.path)
    draft.write(saved.file.path, None)
    draft.note(EventType.DELETED, saved.file.path, by)
    return saved
