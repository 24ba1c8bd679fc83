"""Reads a Backlog.md project for an import."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from hermit.importers.batch import (
    Fingerprint,
    ImportBatch,
    ImportedCard,
    ImportedComment,
    Progress,
    fingerprint,
    with_progress,
)
from hermit.importers.sources.backlog_statuses import Statuses
from hermit.importers.sources.front_matter import Value, read_document, read_keys
from hermit.importers.sources.old_pages import read_pages
from hermit.importers.sources.source_files import files_under, read_text, saved_at, secrets_in
from hermit.importers.sources.values import facts_of, moment, prose, word, words
from hermit.model.cards.card import Card
from hermit.model.cards.events import Status
from hermit.model.errors import Unreadable
from hermit.model.knowledge.page import PageFolder

ROOT_CONFIG = "backlog.config.yml"
# Where two cards have one id, the first of these keeps it.
_FOLDERS = ("tasks", "completed", "drafts", "archive/tasks", "archive/drafts")
_PAGES = {
    **dict.fromkeys(("docs", "decisions", "milestones"), PageFolder.COMPILED),
    "archive/milestones": PageFolder.ARCHIVE,
}
_MAPPED_KEYS = "id title status created_date labels dependencies"
_MARKER = re.compile(r"^<!-- (?:SECTION:\w+|AC|DOD):(?:BEGIN|END) -->[ \t]*\n?", re.MULTILINE)
_COMMENTS = re.compile(
    r"(?:^## Comments\s*)?^<!-- COMMENTS:BEGIN -->\n(.*?)^<!-- COMMENTS:END -->", re.S | re.M
)
_COMMENT = re.compile(r"((?:^\w+:[^\n]*\n)*)^---\n(.*?)\n---[ \t]*$", re.S | re.M)


class _Settings(NamedTuple):
    project: str
    statuses: Statuses
    priorities: list[str]


def folder_in(path: Path) -> Path | None:
    """Return Backlog.md's folder of cards, given that folder or its project, or else None."""
    names = ["backlog", ".backlog"]
    if (path / ROOT_CONFIG).is_file():
        names.insert(0, word(read_keys(read_text(path / ROOT_CONFIG)).get("backlog_directory")))
    candidates = (*(path / name for name in names if name), path)
    return next(filter(is_backlog, candidates), None)


def is_backlog(folder: Path) -> bool:
    """Return whether a folder is Backlog.md's folder of cards.

    Many projects have a `tasks/`, so the folder must also have Backlog.md's name or config.
    """
    is_named = folder.name in ("backlog", ".backlog") or _config_of(folder) is not None
    return is_named and any((folder / name).is_dir() for name in _FOLDERS)


def _config_of(folder: Path) -> Path | None:
    in_root = (each / ROOT_CONFIG for each in folder.parents[:3])
    return next(
        filter(Path.is_file, (*in_root, folder / "config.yml", folder / "config.yaml")), None
    )


def read(folder: Path, progress: Progress) -> ImportBatch:
    """Read the cards, documents, decisions and milestones in a Backlog.md folder."""
    batch = ImportBatch(
        tool="Backlog.md", place=fingerprint(folder), secrets=secrets_in(folder.parent / ".env")
    )
    settings = _settings(folder, batch)
    files = [(name, file) for name in _FOLDERS for file in files_under(folder / name)]
    found: list[tuple[ImportedCard, dict[str, Value]]] = []
    for name, file in with_progress(files, "reading cards", progress):
        where = f"{name}/{file.name}"
        if file.suffix.lower() != ".md":
            batch.warn(where, "it is not Markdown, and is left out")
        elif file.name.lower() != "readme.md":
            with batch.reading(where, card=file.stem.partition(" - ")[0]):
                keys, body = read_document(read_text(file))
                found.append((_card(name, file, keys, body, settings, batch), keys))
    batch.cards += _linked(found, batch)
    for name, page_folder in _PAGES.items():
        read_pages(
            batch, folder / name, page_folder, settings.project, under=name.rpartition("/")[2]
        )
    return batch


def _settings(folder: Path, batch: ImportBatch) -> _Settings:
    keys: dict[str, Value] = {}
    if file := _config_of(folder):
        with batch.reading(file.name):
            keys = read_keys(read_text(file))
    statuses = words(keys.get("statuses")) or ("To Do", "In Progress", "Done")
    priorities = words(keys.get("priorities")) or ("high", "medium", "low")
    return _Settings(
        word(keys.get("project_name")) or folder.parent.name,
        Statuses(statuses),
        [each.lower() for each in reversed(priorities)],
    )


def _card(
    folder: str,
    file: Path,
    keys: dict[str, Value],
    body: str,
    settings: _Settings,
    batch: ImportBatch,
) -> ImportedCard:
    id, title, source_status = (
        word(keys.get("id")),
        prose(keys.get("title")),
        word(keys.get("status")),
    )
    if not id or title is None:
        raise Unreadable("its front matter has no id, or no title")
    created = word(keys.get("created_date"))
    created_at = moment(created) or saved_at(file)
    target_status, doubt = settings.statuses.place(folder, source_status)
    is_done = target_status is Status.DONE
    if doubt:
        batch.warn(id, f"its status {source_status!r} {doubt}, so it stays in triage/")
    if keys.get("onStatusChange"):
        batch.warn(id, "its onStatusChange command is kept as text, and never run")
    people, priority = words(keys.get("assignee")), word(keys.get("priority")).lower()
    if priority and priority not in settings.priorities:
        batch.warn(id, f"its priority {priority!r} is not one of the project's, and counts as none")
    if created and not moment(created):
        batch.warn(id, f"its created_date {created!r} cannot be read, so the file's time is used")
    text, comments = _split_comments(body)
    # A file keeps its first title, also when its card is retitled, archived or promoted.
    named = file.stem.partition(" - ")[2]
    fingerprints = [
        (_normalised(id), named),
        (settings.project, _normalised(id)),
        (settings.project, "", named),
    ]
    return ImportedCard(
        fingerprints=tuple(fingerprint("backlog", created, *each) for each in fingerprints),
        id=id,
        card=Card(
            title=title,
            body=text,
            assignee=people[0].lstrip("@ ").lower() or None if people else None,
            priority=settings.priorities.index(priority) + 1
            if priority in settings.priorities
            else 0,
            tags=words(keys.get("labels")),
        ),
        source_status=source_status,
        target_status=Status.ARCHIVED if folder.startswith("archive") else target_status,
        created_at=created_at,
        done_at=(moment(keys.get("updated_date")) or created_at) if is_done else None,
        comments=tuple(_comments(comments, created_at)),
        facts=facts_of(keys, without=_MAPPED_KEYS),
    )


def _split_comments(body: str) -> tuple[str | None, str]:
    """Split a card's body into its text, without Backlog.md's markers, and its comments.

    If any comment is malformed, all the comments stay in the text.
    """
    comments = ""
    if (block := _COMMENTS.search(body)) and not _COMMENT.sub("", block[1]).strip():
        body, comments = body[: block.start()] + body[block.end() :], block[1]
    text = _MARKER.sub("", body).strip()
    return (f"{text}\n" if text else None), comments


def _comments(comments: str, default_time: datetime) -> Iterator[ImportedComment]:
    seen: Counter[tuple[str, str]] = Counter()
    for head, text in _COMMENT.findall(comments):
        keys = read_keys(head)
        seen[head, text] += 1
        if text.strip():
            yield ImportedComment(
                fingerprint=fingerprint(head, text, seen[head, text]),
                at=moment(keys.get("created")) or default_time,
                author=word(keys.get("author")).lstrip("@ "),
                text=text,
            )


def _normalised(id: str) -> str:
    """Return an id in lower case and without leading zeros, for comparison."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", id.lower())


def _number(id: str) -> str:
    return re.sub(r"^\D*", "", _normalised(id))


def _linked(
    found: list[tuple[ImportedCard, dict[str, Value]]], batch: ImportBatch
) -> Iterator[ImportedCard]:
    """Yield each card with a unique first fingerprint, and with its links to other cards."""
    by_id: dict[str, Fingerprint] = {}
    by_number: dict[str, Fingerprint] = {}
    copies: dict[Fingerprint, int] = defaultdict(int)
    cards = []
    for card, keys in found:
        first = card.fingerprints[0]
        own = fingerprint(first, copies[first]) if copies[first] else first
        copies[first] += 1
        cards.append((replace(card, fingerprints=(own, *card.fingerprints[1:])), keys))
        by_id.setdefault(_normalised(card.id), own)
        if not _normalised(card.id).startswith("draft-") and _number(card.id):
            by_number.setdefault(_number(card.id), own)

    def find(card: ImportedCard, typed: str) -> Fingerprint | None:
        # A project's prefix may have changed since the link was made.
        by_other_prefix = None if typed.lower().startswith("draft-") else _number(typed)
        target = by_id.get(_normalised(typed)) or by_number.get(by_other_prefix or "")
        if target is None:
            batch.warn(card.id, f"its link to {typed} is left out: there is no such card")
        return target

    for card, keys in cards:
        parents = [find(card, each) for each in words(keys.get("dependencies"))]
        parent_task = word(keys.get("parent_task_id"))
        part_of = find(card, parent_task) if parent_task else None
        yield replace(card, parents=tuple(filter(None, parents)), part_of=part_of)
