"""Finds out whether a project's check may read a variable that describes one card.

The check of a batch is not given those variables, so it could pass where it would fail for a card.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from hermit.model.cards.branches import CARD_VARIABLES, WorktreeOrders
from hermit.projects.git import hooks
from hermit.projects.git.repo import Repo

_LARGEST_SCRIPT = 1 << 20
_SHELL_WORD = re.compile(r"""'([^']+)'|"([^"]+)"|([^\s;&|()<>'"`=]+)""")


def are_named_in_commit(project: Repo, commit: str, records: Iterable[str]) -> bool:
    """Return whether a file of the commit, outside the home's `records`, names such a variable."""
    patterns = [f"-e{name}" for name in sorted(CARD_VARIABLES)]
    paths = [".", *(f":(exclude){folder}" for folder in records)]
    grep = ("grep", "--no-recurse-submodules", "-l", "-F", *patterns, commit, "--", *paths)
    return bool(project.run(*grep, env={"GIT_LITERAL_PATHSPECS": "0"}, also_ok=1))


def are_named_in_scripts(project: Repo, orders: WorktreeOrders, commands: str) -> bool:
    """Return whether the commands, the files that they name or the hooks name such a variable."""
    texts = [commands, *map(_script_at, _paths_in(commands, project.top / orders.prefix))]
    if orders.hooks and hooks.find_hooks(project, project.top):
        for path in (project.top / hooks.hooks_folder(project)).glob("*"):
            is_told_of_card = path.name == hooks.COMMIT_MSG  # also in a batch
            text = _script_at(path)
            texts.append(text.replace("HERMIT_CARD", "") if is_told_of_card else text)
    return any(name in text for text in texts for name in CARD_VARIABLES)


def _paths_in(commands: str, folder: Path) -> Iterator[Path]:
    """Yield each word of the commands as a path, whether or not a file has it."""
    for parts in _SHELL_WORD.findall(commands):
        yield folder / os.path.expanduser(os.path.expandvars("".join(parts)))


def _script_at(path: Path) -> str:
    """Return the start of a file, or "" if there is none that can be read."""
    try:
        if path.is_file():
            with path.open(encoding="utf-8", errors="replace") as file:
                return file.read(_LARGEST_SCRIPT)
    except OSError:
        pass
    return ""
