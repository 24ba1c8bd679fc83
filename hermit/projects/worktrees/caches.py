"""Which files of a worktree tools make again by themselves. Those are neither saved nor missed."""

import os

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
