"""Making a home."""

import os
from dataclasses import dataclass
from pathlib import Path

from hermit.actions import starter
from hermit.actions.commands import as_operator, require_operator
from hermit.model.errors import Refusal
from hermit.model.events import OPERATOR
from hermit.store.draft import Draft
from hermit.store.files import Content
from hermit.store.git import Git, NotARepository, escape_glob, run_git
from hermit.store.home import NESTED, Home
from hermit.store.layout import SECRETS
from hermit.store.packing import mark_own_repository


@dataclass(frozen=True, kw_only=True)
class Site:
    """Where a home is to be."""

    folder: Path  # as the user named it
    root: Path
    shares_repository: bool

    @property
    def is_nested(self) -> bool:
        return self.root != self.folder


def choose_site(folder: Path, *, here: bool) -> Site:
    folder = folder.expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise Refusal(f"{folder} is a file; name a folder with --path")
    if here:
        if not folder.is_dir():
            raise Refusal(f"{folder} does not exist; leave out --here to make a new repository")
        return Site(folder=folder, root=folder, shares_repository=True)
    in_use = folder.exists() and set(os.listdir(folder)) - {".git", ".DS_Store"}
    has_history = (folder / ".git").exists() and Git.discover(folder).head().commit
    root = folder / NESTED if in_use or has_history else folder
    return Site(folder=folder, root=root, shares_repository=False)


def hatch(site: Site) -> Home:
    require_operator()
    files = starter.home_files(".." if site.is_nested else None)
    for taken in ("board", "state", *(path for path in files if path.startswith("schemas/"))):
        if _holds_files(site.root / taken):
            raise Refusal(f"{site.root / taken} already exists; move it, or hatch somewhere else")
    if not os.path.lexists(site.root / "tasks.py"):
        files["tasks.py"] = starter.TASKS.encode()
    if not site.shares_repository:
        files |= starter.editor_settings()
        site.root.mkdir(parents=True, exist_ok=True)
        if not (site.root / ".git").exists():
            run_git(site.root, "init", "--quiet", "--template=", "--initial-branch=main")
    home = Home.at(site.root)

    def write_all(draft: Draft) -> None:
        for path, data in files.items():
            draft.write(path, Content(data))
        draft.note("hatched", "home", OPERATOR)

    as_operator(home, write_all)
    (home.root / SECRETS).touch(mode=0o600)
    if not site.shares_repository:
        mark_own_repository(home)
    if site.is_nested:
        _join_project(site.folder)
    return home


def _holds_files(path: Path) -> bool:
    """Empty folders, as from a hatch that was refused, are not in the way."""
    return path.is_file() or any(not each.is_dir() for each in path.rglob("*"))


def lacks_tasks(site: Site) -> bool:
    """Whether the folder has invoke tasks of the user's own, without Hermit's."""
    tasks = site.folder / "tasks.py"
    return not (tasks.is_file() and b"hermit.tasks" in tasks.read_bytes())


def _join_project(project: Path) -> None:
    hidden = [f"{NESTED}/"]
    if not any(os.path.lexists(project / name) for name in ("tasks.py", "tasks")):
        (project / "tasks.py").write_text(starter.TASKS, encoding="utf-8")
        hidden.append("tasks.py")
    try:
        git = Git.discover(project)
    except NotARepository:
        return
    exclude = git.common / "info" / "exclude"
    exclude.parent.mkdir(exist_ok=True)
    prefix = escape_glob(git.prefix)
    with open(exclude, "ab") as file:
        file.write(os.fsencode("".join(f"\n/{prefix}{name}" for name in hidden) + "\n"))
