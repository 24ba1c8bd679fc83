"""Gives a new worktree what it lacks: ignored files, and search paths that lead to its code."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.home_names import NESTED_NAMES
from hermit.projects.git.hooks import untracked_hook_files
from hermit.projects.git.nested_repositories import SUBMODULE_MODE
from hermit.projects.git.repo import Repo
from hermit.projects.worktrees.worktree import Worktree

_PYTHON_PROJECTS = ("pyproject.toml", "setup.py", "setup.cfg")
_PYTHON_SOURCES = ("src", "lib", "python", "")
_DEEPEST_PROJECT = 3
_MANIFEST = re.compile(
    r"""(?:^|/)(?:
        pyproject\.toml | setup\.(?:py|cfg) | Pipfile | (?:uv|pylock[^/]*|pixi)\.toml
      | [^/]*(?:requirements|constraints)[^/]*(?:/[^/]+)?\.(?:txt|in) | environment\.ya?ml
      | package\.json | npm-shrinkwrap\.json | pnpm-workspace\.yaml | \.npmrc | \.yarnrc[^/]*
      | [^/]*[-.]lock(?:b|file|\.json|\.ya?ml)? | Cargo\.toml | go\.(?:mod|sum|work) | Gemfile
      | [^/]*\.(?:gemspec|csproj) | composer\.json | pom\.xml | [^/]*\.gradle(?:\.kts)? | mix\.exs
      | pubspec\.yaml | deno\.jsonc? | Package\.(?:swift|resolved) | \.gitmodules
      | \.(?:python-version|node-version|nvmrc|tool-versions)
    )$""",
    re.VERBOSE,
)


def copy_files(project: Repo, tree: Worktree, prefix: str, patterns: Sequence[str]) -> list[str]:
    """Copy the files that `copy` names into a worktree, and return the unmatched patterns.

    No file is overwritten.
    """
    unmatched = []
    for pattern in patterns:
        if os.path.isabs(pattern) or ".." in Path(pattern).parts:
            raise Refusal(f"`copy` names {pattern}, which is outside the project; use `setup`")
        matches = glob.glob(
            pattern, root_dir=project.top / prefix, recursive=True, include_hidden=True
        )
        for match in matches:
            _copy(project, tree, os.path.normpath(prefix + match))
        if not matches:
            unmatched.append(pattern)
    return unmatched


def copy_hooks(project: Repo, tree: Worktree) -> None:
    """Copy the hook files that the user's checkout has and git does not track."""
    for name in untracked_hook_files(project):
        _copy(project, tree, name)


def manifests_among(names: Iterable[str], setup: str | None) -> set[str]:
    """Return the files that say what `setup` installs.

    They are the usual manifests and lock files, and any file that the command names.
    """
    named = {os.path.basename(word) for word in re.split(r"""[\s;&|<>='"]+""", setup or "")}
    return {name for name in names if _MANIFEST.search(name) or os.path.basename(name) in named}


def manifests_digest(git: Repo, setup: str) -> str:
    """Return a hash of a work tree's manifests and of its submodules' commits, as staged."""
    entries = {each.partition("\t")[2]: each for each in git.names("ls-files", "-z", "--stage")}
    submodules = (name for name, each in entries.items() if each.startswith(SUBMODULE_MODE))
    chosen = sorted({*manifests_among(entries, setup), *submodules})
    return sha256(repr([entries[name] for name in chosen]).encode()).hexdigest()


def _copy(project: Repo, tree: Worktree, name: str) -> None:
    source, target = project.top / name, tree.git.top / name
    if {".git", *NESTED_NAMES} & set(Path(name).parts):
        return
    if source.is_dir() and not source.is_symlink():
        for child in os.listdir(source):
            _copy(project, tree, os.path.normpath(f"{name}/{child}"))
    elif not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        # A relative link would lead nowhere from here, so a file's content is copied.
        shutil.copy2(source, target, follow_symlinks=source.is_file())
        tree.notes.copied.append(name)


def environment_in(git: Repo, directory: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Return the environment with PYTHONPATH and PATH leading to the worktree's own code.

    An editable install points at the user's checkout, so tests would pass on broken code. Python
    looks in PYTHONPATH first, so the worktree's sources are named there.
    """
    changed = dict(git.identity) | dict(env)
    if sources := _python_sources(git):
        inherited = [env["PYTHONPATH"]] if env.get("PYTHONPATH") else []
        changed["PYTHONPATH"] = os.pathsep.join([*map(str, sources), *inherited])
    # They need not exist yet: `setup` may make them.
    own_programs = (directory / ".venv/bin", directory / "node_modules/.bin")
    first, _, rest = env["PATH"].partition(os.pathsep)  # the first holds `hermit`
    changed["PATH"] = os.pathsep.join(filter(None, [first, *map(str, own_programs), rest]))
    return changed


def _python_sources(git: Repo) -> list[Path]:
    files = git.names("ls-files", "-z")
    markers = (Path(name) for name in files if name.endswith(_PYTHON_PROJECTS))
    projects = {each.parent for each in markers if len(each.parts) <= _DEEPEST_PROJECT}
    if any(name.endswith(".py") for name in files):
        projects.add(Path())
    folders = (git.top / each / source for each in sorted(projects) for source in _PYTHON_SOURCES)
    return [folder for folder in folders if folder.is_dir() and not _hides_python(folder)]


def _hides_python(folder: Path) -> bool:
    """Return whether a folder has a module, such as `types.py`, that hides a standard one."""
    modules = {path.stem for path in folder.glob("*.py")}
    modules |= {path.parent.name for path in folder.glob("*/__init__.py")}
    return not modules.isdisjoint(sys.stdlib_module_names - {"test"})
