"""Recognises the files of a worktree that tools can make again, such as caches.

Hermit does not commit them, and does not count them as unsaved work.
"""

import os
from collections.abc import Collection

from hermit.projects.git.repo import Repo

FILES = (".coverage", ".DS_Store")
_FOLDERS = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox")
# What npm, pnpm and Yarn leave in a node_modules that they have filled.
_INSTALLED = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_PYTHON_PROJECTS = tuple(
    f"{up}{name}" for up in ("../", "../../") for name in ("pyproject.toml", "setup.py")
)


def is_cache(git: Repo, name: str) -> bool:
    """Return whether an untracked path is a tool's cache or an installed environment.

    Its name alone does not decide, since a test's fixture may be called `node_modules` too.
    """
    last = os.path.basename(name)

    def has(*signs: str) -> bool:
        return any(os.path.lexists(os.path.normpath(f"{git.top}/{name}/{sign}")) for sign in signs)

    if last in (*FILES, *_FOLDERS) or has("CACHEDIR.TAG"):
        return True
    if last == "node_modules":
        return has(*_INSTALLED) or (has("../package.json") and bool(git.ignored([name])))
    if last.endswith(".egg-info"):
        return has(*_PYTHON_PROJECTS)
    if last == ".venv" or has("pyvenv.cfg"):
        return has("bin/python") or bool(git.ignored([name]))
    return False


def is_worth_naming(name: str) -> bool:
    """Return whether someone could have meant to commit this cache."""
    return os.path.basename(name) not in {*_FOLDERS, ".DS_Store"} - {".tox"}


def in_new_environments(added: Collection[str]) -> set[str]:
    """Return those of a commit's new paths that are in a virtual environment that it adds.

    One has its own absolute path written into it, so it works in no other checkout.
    """
    folders = (name.removesuffix("pyvenv.cfg") for name in added if name.endswith("/pyvenv.cfg"))
    roots = tuple(folder for folder in folders if f"{folder}bin/python" in added)
    return {name for name in added if name.startswith(roots)}
