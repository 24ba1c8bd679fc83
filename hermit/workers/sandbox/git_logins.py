"""Gives a worker copies of git's config files with the logins removed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.settings.sandbox import PathRules
from hermit.projects.git import config_files
from hermit.supervisor.sandbox import git_rules
from hermit.supervisor.sandbox.mounts import Mount, Mounts, real
from hermit.workers.sandbox.user_paths import config_folder, user_folder

_IN_A_GIT_FOLDER = ("config", "config.worktree", "worktrees/*/config.worktree")
_MADE_LATER = ("worktrees", "lfs")
_DEEPEST_SUBMODULE = 6


def rules_without_logins(
    env: Mapping[str, str], rules: PathRules, workspace: str, folder: Path, granted: Sequence[str]
) -> PathRules:
    """Return path rules that replace each git config file that holds a login with a clean copy.

    The copies go in `folder`. A file in `granted`, which the profile names itself, is shown as it
    is.
    """
    user = user_folder(env)
    waiting = [Path("/etc/gitconfig"), user / ".gitconfig", config_folder(env) / "git/config"]
    own = git_rules.git_folders_of(Path(workspace).resolve())
    named = map(Path, (*rules.readable, *rules.protected))
    # Of a repository that the worker may change, the rules name the config.
    folders = {*own, *(path.parent if path.name == "config" else path for path in named)}
    waiting += (file for each in sorted(folders) for file in _configs_in(each))
    seen, replaced = {os.path.realpath(path) for path in granted}, dict[str, str]()
    for file in waiting:
        if (place := os.path.realpath(file)) in seen or not os.path.isfile(file):
            continue
        seen.add(place)
        with suppress(OSError):
            text, settings = file.read_bytes(), []
            has_login = config_files.may_hold_login(os.fsdecode(text))
            if has_login or b"[include" in text.lower():
                with suppress(Refusal):  # of a file that cannot be parsed, nothing is left
                    settings = config_files.settings_in_text(text)
            included = (to for name, to in settings if to and name.startswith("include"))
            waiting += (user / to[2:] if to[:2] == "~/" else file.parent / to for to in included)
            if has_login:
                copy = folder / f"git-settings-{len(replaced)}"
                copy.write_bytes(config_files.config_text(config_files.without_logins(settings)))
                replaced[str(file)] = str(copy)
    copies = PathRules(protected=tuple(replaced), replaced=replaced)
    mounts = Mounts(rules + PathRules(readable=tuple(map(str, own))))
    for file in real(replaced):
        if file.name == "config" and mounts.at(file.parent) is Mount.READ:
            copies += _shown_by_entries(file.parent)
    return copies


def _shown_by_entries(folder: Path) -> PathRules:
    """Return path rules that hide a folder, and show each of its entries separately.

    Git saves its config as a new file, which would end a mount in a folder that is shown whole.
    """
    names = sorted({*os.listdir(folder), *_MADE_LATER})
    return PathRules(hidden=(str(folder),), readable=tuple(str(folder / name) for name in names))


def _configs_in(folder: Path) -> Iterator[Path]:
    """Yield the config files of a git folder and of its submodules, if it is one."""
    if os.path.isfile(folder / "HEAD"):
        submodules = (f"modules/{'*/' * depth}config" for depth in range(1, _DEEPEST_SUBMODULE))
        for pattern in (*_IN_A_GIT_FOLDER, *submodules):
            yield from folder.glob(pattern)
