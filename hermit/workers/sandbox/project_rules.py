"""Path rules for what a worker sees of the user's checkout, and may change in other ones."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from hermit.model.settings.sandbox import PathRules
from hermit.projects.git.hooks import hooks_folder
from hermit.projects.git.repo import Repo
from hermit.workers.sandbox.toolchains import python_behind

_MOST_PATHS = 200  # of one kind, since each is a mount
_LONGEST_HOOK = 100_000
_HOOKS_PATH = re.compile(r'^\s*hookspath\s*=\s*"?([^"\n]*[^"\s])', re.IGNORECASE | re.MULTILINE)
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "requirements.txt")


def rules_for_worktree(top: Path) -> PathRules:
    """Return path rules that hide the user's checkout, except its git data, hooks and packages.

    The worker has the tracked files in its worktree. The others may be anything, such as a
    `.env.production` that is saved while it runs.
    """
    git = Repo(top)
    common, tracked = git.path_of("--git-common-dir"), set(git.names("ls-files", "-z"))
    shown = [top / ".git", common, *_alternates(common)]
    shown += [*_hook_files(git, tracked), *_installed_packages(top, tracked)]
    return PathRules(private=(str(top),), readable=tuple(map(str, shown)))


def rules_for_directory(top: Path, opened: Sequence[str]) -> PathRules:
    """Return path rules for a directory workspace, which hide its checkout unless it is `opened`.

    The supervisor shows the tracked files again, since git would otherwise take them for deleted.
    """
    is_opened = any(map(top.is_relative_to, opened))
    return rules_for_worktree(top) + PathRules(hidden=() if is_opened else (str(top),))


def _name_in(top: Path, path: Path) -> str:
    """Return git's name for the file that a path leads to."""
    return os.path.relpath(os.path.realpath(path), top)


def rules_for_repositories(opened: Sequence[Path]) -> PathRules:
    """Return path rules that protect the git config and hooks of repositories in writable folders.

    This covers the folders `opened` themselves, and what lies one or two levels below them.
    """
    levels = (
        top.glob(f"{'*/' * depth}{sign}")
        for depth in range(3)
        for top in opened
        for sign in (".git", "objects/pack")  # the second finds a bare one
    )
    found = (path if path.name == ".git" else path.parent.parent for path in chain(*levels))
    folders = islice(dict.fromkeys(found), _MOST_PATHS)
    paths = (path for folder in folders for path in _run_by_git(folder))
    return PathRules(protected=tuple(map(str, paths)))


def _run_by_git(folder: Path) -> Iterator[Path]:
    """Yield the config and hooks of a git folder, and the files that say where those are."""
    if os.path.islink(folder) or not os.path.isdir(folder):
        yield folder
    if not os.path.isfile(folder / "config"):
        return
    with suppress(OSError):  # only what exists can be protected
        (folder / "hooks").mkdir(exist_ok=True)
    for each in (folder, *folder.glob("worktrees/*"), *folder.glob("modules/*")):
        yield from (each / name for name in ("config", "config.worktree", "commondir", "hooks"))
    with suppress(OSError):  # git is not asked, since a worker may have made the repository
        for name in _HOOKS_PATH.findall(os.fsdecode((folder / "config").read_bytes())):
            if (hooks := folder.parent / os.path.expanduser(name)) != folder.parent:
                # Husky's hooks run their namesakes in the folder above.
                yield hooks.parent if hooks.name == "_" else hooks


def _alternates(common: Path) -> list[Path]:
    """Return the object folders that a repository borrows from, as after `clone --reference`."""
    with suppress(OSError):
        lines = os.fsdecode((common / "objects/info/alternates").read_bytes()).splitlines()
        return [Path(os.path.normpath(common / "objects" / line)) for line in lines if line]
    return []


def _hook_files(git: Repo, tracked: Collection[str]) -> Iterator[Path]:
    """Yield the hooks, and the tracked files that they run, each with its tracked neighbours.

    A worker can land a symbolic link, so a tracked one is followed only to a tracked file.
    """
    top, chosen = git.top.resolve(), hooks_folder(git)
    folder = top / chosen

    if chosen.is_absolute() or (chosen.parts and os.path.realpath(folder) == str(folder)):
        yield folder
        hooks = [each for each in folder.glob("*") if each.suffix != ".sample"]
    else:
        hooks = []
    own = [each for each in hooks if os.path.relpath(each, top) not in tracked]
    yield from (each for each in own if each.is_symlink() and os.path.isfile(each))
    # Husky's hooks run their namesakes in the folder above.
    waiting = [*hooks, *(folder.parent / each.name for each in hooks)]
    waiting += (path for hook in own for path in _paths_in(hook, top))
    named = set[str]()
    while waiting and len(named) < _MOST_PATHS:
        if (name := _name_in(top, waiting.pop())) in tracked and name not in named:
            named.add(name)
            waiting += _paths_in(top / name, top)
    places = tuple({f"{os.path.dirname(name)}/" for name in named})
    neighbours = sorted(name for name in tracked if name.startswith(places))
    for name in {*named, *neighbours[:_MOST_PATHS]}:
        if os.path.isfile(top / name) and _name_in(top, top / name) in tracked:  # not a submodule
            yield top / name


def _paths_in(script: Path, top: Path) -> Iterator[Path]:
    """Yield the files that a script's words may name, relative to its folder or to `top`."""
    with suppress(OSError), open(script, "rb") as file:
        text = os.fsdecode(file.read(_LONGEST_HOOK)).replace(str(top), " ")
        for word in set(re.findall(r"[\w.@+-][\w./@+-]*", text)):
            paths = (start / word for start in {top, script.parent, script.resolve().parent})
            yield from filter(os.path.isfile, paths)


def _installed_packages(top: Path, tracked: Collection[str]) -> Iterator[Path]:
    """Yield the virtual environments and `node_modules` of the checkout, from which hooks run."""
    places = {os.path.dirname(name) for name in tracked if os.path.basename(name) in _MANIFESTS}
    for place in sorted({"", *places}, key=lambda name: (name.count("/"), name))[:_MOST_PATHS]:
        marks = (top / place).glob("*/pyvenv.cfg")
        for folder in (top / place / "node_modules", *(mark.parent for mark in marks)):
            name = os.path.relpath(folder, top)
            parts = (f"{name}{end}" for end in ("", "/pyvenv.cfg", "/bin", "/bin/python"))
            if os.path.isdir(folder) and not any(part in tracked for part in parts):
                yield from (folder, *python_behind(folder))
