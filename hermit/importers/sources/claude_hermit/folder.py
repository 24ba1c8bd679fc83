"""Finds the folder of hermitd, and reads it and the related files of its project.

hermitd was called claude-code-hermit, and its folder may still hold the records of that time.
"""

import os
import re
from pathlib import Path

from hermit.importers.batch import ImportBatch, ImportedCard, Progress, fingerprint
from hermit.importers.sources.claude_hermit import costs, proposals, reports, routines, tasks
from hermit.importers.sources.claude_hermit.markdown import read_record
from hermit.importers.sources.old_pages import read_page, read_pages
from hermit.importers.sources.source_files import read_text, saved_at, secrets_in
from hermit.importers.sources.values import json_object, text_of, word
from hermit.model.cards.card import Card
from hermit.model.cards.events import Status
from hermit.model.errors import Unreadable
from hermit.model.home_names import NESTED
from hermit.model.knowledge.memory import facts_in
from hermit.model.knowledge.page import PageFolder
from hermit.model.secrets.secret_values import named_secrets
from hermit.model.text import one_line
from hermit.store.scan.hermitd_folder import is_hermitd_folder
from hermit.store.yaml.page_text import split

_OLD_NAME = ".claude-code-hermit"
_COST_LOG = "cost-log.jsonl"
_READ = (
    *("config.json", "tasks", "proposals", "sessions", _COST_LOG),
    *("raw", "compiled", "helper-reports", "memory", "MEMORY.md"),
)
_INTERNAL = ("bin", "templates", "state", "cost-summary.md")
_WITH_A_COUNTERPART = ("OPERATOR.md", "HEARTBEAT.md")  # in a home's state/
_INSTRUCTION_FILES = (
    *(*_WITH_A_COUNTERPART, "TASKS.md", "MEMORY-SEED.md", "knowledge-schema.md"),
    *("resident-prompt.md", "helper-prompt.md"),
)
_AUDIENCE = re.compile(r"""^(?:x-)?audience: *["']?([^\s"']+)""", re.MULTILINE)


def folder_in(path: Path) -> Path | None:
    """Return the tool's folder, given that folder or its project, or else None."""
    if is_hermitd_folder(path / NESTED):
        return path / NESTED
    if (path / _OLD_NAME).is_dir():
        return path / _OLD_NAME
    return path if path.is_dir() and (path.name == _OLD_NAME or is_hermitd_folder(path)) else None


def read(root: Path, progress: Progress) -> ImportBatch:
    """Read the tasks, routines, proposals, sessions, costs, pages and memory in the folder."""
    project, is_hermitd = root.parent, _is_from_hermitd(root)
    tool = "hermitd" if is_hermitd else "claude-code-hermit"
    batch = ImportBatch(tool=tool, place=fingerprint(root))
    batch.secrets += secrets_in(project / ".env", *project.glob(".claude.local/**/.env"))
    if is_hermitd:
        batch.private_file = root / "config.json"
        if not (root / "state").is_dir():
            fix = "if this is a git worktree, import the folder in the main checkout"
            batch.warn(root.name, f"it has no state/, so it is only a partial copy; {fix}")
    if root.name == NESTED and (project / _OLD_NAME).is_dir():
        fix = f"hermit board.import {project / _OLD_NAME}"
        batch.warn(_OLD_NAME, f"this older folder is not read; to import it too: {fix}")
    with batch.reading("config.json"):
        _read_config(root, batch)
    proposals.read(root / "proposals", batch, progress)
    tasks.read(root / "tasks", batch, progress)
    closed = reports.read(root / "sessions", batch, progress)
    costs.read([project / ".claude" / _COST_LOG, root / _COST_LOG], closed, batch)
    _read_open_work(root / "sessions", batch)
    for page_folder in (PageFolder.COMPILED, PageFolder.RAW):
        read_pages(batch, root / page_folder, page_folder, project.name)
    read_pages(batch, root / "helper-reports", PageFolder.RAW, project.name, "helper-reports")
    _leave_out_private_pages(batch)
    _read_memory(root, batch)
    for name in sorted(os.listdir(root)):
        if name in _INSTRUCTION_FILES:
            read_page(
                batch, root / name, PageFolder.COMPILED, project.name, f"old-{name[:-3].lower()}"
            )
            to = name if name in _WITH_A_COUNTERPART else "OPERATOR.md"
            batch.warn(name, f"it is kept as a page; copy what still holds to state/{to}")
        elif name not in (*_READ, *_INTERNAL) and not name.startswith("."):
            batch.warn(name, "it has no counterpart, and is left out")
    return batch


def _is_from_hermitd(root: Path) -> bool:
    return root.name == NESTED or (root.name != _OLD_NAME and (root / "tasks").is_dir())


def _leave_out_private_pages(batch: ImportBatch) -> None:
    """Drop the pages that hermitd shows in only one chat, as any agent here could read them."""
    for page in list(batch.pages):
        audience = _AUDIENCE.search(split(page.text).front)
        if audience and audience[1] not in ("shared", "operator", "null"):
            batch.pages.remove(page)
            cause = "only one chat may see it, so it is left out"
            batch.warn(page.name, f"{cause}; to import it, remove its `audience`")


def _read_config(root: Path, batch: ImportBatch) -> None:
    config = json_object(read_text(root / "config.json"))
    if not config:
        raise Unreadable("this is not a JSON object, so no routine is imported")
    if isinstance(env := config.get("env"), dict):
        batch.secrets += named_secrets((name, text_of(value)) for name, value in env.items())
    batch.timezone = word(config.get("timezone")) or None
    routines.read(config.get("routines"), root.parent, batch)
    placed = ("routines", "timezone", "_hermit_versions")
    if others := [name for name, value in config.items() if value and name not in placed]:
        batch.warn("config.json", f"these settings are left out: {', '.join(others)}")


def _read_open_work(folder: Path, batch: ImportBatch) -> None:
    """Add the current task and the next task to the batch, as cards."""
    for name, source_status in {"SHELL.md": "in progress", "NEXT-TASK.md": "next"}.items():
        if (file := folder / name).exists():
            with batch.reading(f"sessions/{name}"):
                record = read_record(file)
                task = record.section("Task") or ("" if name == "SHELL.md" else record.body)
                if title := one_line(task.lstrip("# ").partition("\n")[0], 200):
                    old = ImportedCard(
                        fingerprints=(fingerprint("claude-code-hermit", title),),
                        id=title,
                        card=Card(title=title, body=record.body + "\n"),
                        source_status=source_status,
                        target_status=Status.TODO,
                        created_at=saved_at(file),
                    )
                    batch.cards += [] if batch.cards and batch.cards[0].id == title else [old]


def _read_memory(root: Path, batch: ImportBatch) -> None:
    """Add the project's memory files to the batch, both as pages and as facts to remember.

    Claude Code keeps a project's memory in a folder that is named after the project's path.
    """
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    own = claude / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(root.parent)) / "memory"
    indexes = [each / "MEMORY.md" for each in (own, root / "memory", root)]
    for folder in (own, root / "memory"):
        read_pages(batch, folder, PageFolder.COMPILED, root.parent.name, under="memory")
    if indexes[-1].exists():
        read_page(batch, indexes[-1], PageFolder.COMPILED, root.parent.name, "old-memory")
    for file in filter(Path.exists, indexes):
        with batch.reading("MEMORY.md"):
            batch.memory += (fact.text for fact in facts_in(read_text(file)))
    if not any(map(Path.exists, indexes)):
        batch.warn("memory", f"none was found in {own}")
