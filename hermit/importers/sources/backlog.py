"""Reading a Backlog.md project."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from hermit.importers.batch import (
    ImportBatch,
    ImportedCard,
    ImportedComment,
    Mark,
    Progress,
    counting,
    mark,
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
_PLACED = "id title status created_date labels dependencies"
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
    """The folder of cards, given that or its project."""
    names = ["backlog", ".backlog"]
    if (path / ROOT_CONFIG).is_file():
        names.insert(0, word(read_keys(read_text(path / ROOT_CONFIG)).get("backlog_directory")))
    candidates = (*(path / name for name in names if name), path)
    return next(filter(is_backlog, candidates), None)


def is_backlog(folder: Path) -> bool:
    """Many projects have a `tasks/`, so that is not enough."""
    is_named = folder.name in ("backlog", ".backlog") or _config_of(folder) is not None
    return is_named and any((folder / name).is_dir() for name in _FOLDERS)


def _config_of(folder: Path) -> Path | None:
    in_root = (each / ROOT_CONFIG for each in folder.parents[:3])
    return next(
        filter(Path.is_file, (*in_root, folder / "config.yml", folder / "config.yaml")), None
    )


def read(folder: Path, progress: Progress) -> ImportBatch:
    batch = ImportBatch(
        tool="Backlog.md", place=mark(folder), secrets=secrets_in(folder.parent / ".env")
    )
    settings = _settings(folder, batch)
    files = [(name, file) for name in _FOLDERS for file in files_under(folder / name)]
    found: list[tuple[ImportedCard, dict[str, Value]]] = []
    for name, file in counting(files, "reading cards", progress):
        where = f"{name}/{file.name}"
        if file.suffix.lower() != ".md":
            batch.gap(where, "it is not Markdown, and is left out")
        elif file.name.lower() != "readme.md":
            with batch.reading(where, card=file.stem.partition(" - ")[0]):
                keys, body = read_document(read_text(file))
                found.append((_card(name, file, keys, body, settings, batch), keys))
    batch.cards += _linked(found, batch)
    for name, shelf in _PAGES.items():
        read_pages(batch, folder / name, shelf, settings.project, under=name.rpartition("/")[2])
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
    id, title, was = word(keys.get("id")), prose(keys.get("title")), word(keys.get("status"))
    if not id or title is None:
        raise Unreadable("its front matter has no id, or no title")
    created = word(keys.get("created_date"))
    created_at = moment(created) or saved_at(file)
    goes_to, doubt = settings.statuses.place(folder, was)
    is_done = goes_to is Status.DONE
    if doubt:
        batch.gap(id, f"its status {was!r} {doubt}, so it stays in triage/")
    if keys.get("onStatusChange"):
        batch.gap(id, "its onStatusChange command is kept as text, and never run")
    people, priority = words(keys.get("assignee")), word(keys.get("priority")).lower()
    if priority and priority not in settings.priorities:
        batch.gap(id, f"its priority {priority!r} is not one of the project's, and counts as none")
    if created and not moment(created):
        batch.gap(id, f"its created_date {created!r} cannot be read, so the file's time is used")
    text, remarks = _apart(body)
    # A file keeps its first title, also when its card is retitled, archived or promoted.
    named = file.stem.partition(" - ")[2]
    marks = [(_plain(id), named), (settings.project, _plain(id)), (settings.project, "", named)]
    return ImportedCard(
        marks=tuple(mark("backlog", created, *each) for each in marks),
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
        was=was,
        goes_to=Status.ARCHIVED if folder.startswith("archive") else goes_to,
        created_at=created_at,
        done_at=(moment(keys.get("updated_date")) or created_at) if is_done else None,
        comments=tuple(_comments(remarks, created_at)),
        facts=facts_of(keys, without=_PLACED),
    )


def _apart(body: str) -> tuple[str | None, str]:
    """The text without its markers, and the comments, unless they are not all in their form."""
    remarks = ""
    if (block := _COMMENTS.search(body)) and not _COMMENT.sub("", block[1]).strip():
        body, remarks = body[: block.start()] + body[block.end() :], block[1]
    text = _MARKER.sub("", body).strip()
    return (f"{text}\n" if text else None), remarks


def _comments(remarks: str, otherwise: datetime) -> Iterator[ImportedComment]:
    seen: Counter[tuple[str, str]] = Counter()
    for head, text in _COMMENT.findall(remarks):
        keys = read_keys(head)
        seen[head, text] += 1
        if text.strip():
            yield ImportedComment(
                mark=mark(head, text, seen[head, text]),
                at=moment(keys.get("created")) or otherwise,
                author=word(keys.get("author")).lstrip("@ "),
                text=text,
            )


def _plain(id: str) -> str:
    """Letter case and leading zeros do not count."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", id.lower())


def _number(id: str) -> str:
    return re.sub(r"^\D*", "", _plain(id))


def _linked(
    found: list[tuple[ImportedCard, dict[str, Value]]], batch: ImportBatch
) -> Iterator[ImportedCard]:
    by_id: dict[str, Mark] = {}
    by_number: dict[str, Mark] = {}
    copies: dict[Mark, int] = defaultdict(int)
    cards = []
    for card, keys in found:
        first = card.marks[0]
        own = mark(first, copies[first]) if copies[first] else first
        copies[first] += 1
        cards.append((replace(card, marks=(own, *card.marks[1:])), keys))
        by_id.setdefault(_plain(card.id), own)
        if not _plain(card.id).startswith("draft-") and _number(card.id):
            by_number.setdefault(_number(card.id), own)

    def find(card: ImportedCard, typed: str) -> Mark | None:
        # A project's prefix may have changed since the link was made.
        by_other_prefix = None if typed.lower().startswith("draft-") else _number(typed)
        target = by_id.get(_plain(typed)) or by_number.get(by_other_prefix or "")
        if target is None:
            batch.gap(card.id, f"its link to {typed} is left out: there is no such card")
        return target

    for card, keys in cards:
        parents = [find(card, each) for each in words(keys.get("dependencies"))]
        whole = word(keys.get("parent_task_id"))
        part_of = find(card, whole) if whole else None
        yield replace(card, parents=tuple(filter(None, parents)), part_of=part_of)
