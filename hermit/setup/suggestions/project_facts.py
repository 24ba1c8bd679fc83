"""Reads what a project's files say about its tests and dependencies, without running them."""

import json
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from hermit.model.fields.records import record
from hermit.setup.suggestions.recipes import MAKEFILES


class Caveat(NamedTuple):
    """Something about a project that keeps a part of Hermit from working in it."""

    cause: str
    fix: str


@record
class ProjectFiles:
    """The files that a new worktree of the project would have."""

    folder: Path  # the user's own checkout
    names: frozenset[str]
    read: Callable[[str], bytes]

    def has(self, *patterns: str) -> bool:
        """Return whether any file at the project's top level matches one of the glob patterns."""
        on_top = [name for name in self.names if "/" not in name]
        return any(fnmatchcase(name, pattern) for name in on_top for pattern in patterns)

    def text(self, name: str) -> str:
        return self.read(name).decode("utf-8-sig", errors="replace") if name in self.names else ""

    def parsed(self, name: str, parse: Callable[[str], object]) -> object:
        """Return a file's text as `parse` reads it, or None if that fails."""
        try:
            return parse(self.text(name))
        except ValueError:
            return None


def facts_of(files: ProjectFiles) -> dict[str, str]:
    """Return the values for the placeholders in all recipes but Python's, where known."""
    found = {
        **_node(files),
        "cargo_strictness": " --locked" if files.has("Cargo.lock") else "",
        "make_tests": _make_target(files),
    }
    return {name: value for name, value in found.items() if value is not None}


def table(data: object, *keys: str) -> dict[str, Any]:
    """Return the mapping under these keys, or an empty one if something else is there."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _node(files: ProjectFiles) -> dict[str, str | None]:
    script = table(files.parsed("package.json", json.loads), "scripts").get("test")
    has_tests = isinstance(script, str) and script.strip() and "no test specified" not in script
    is_yarn_1 = not files.has(".yarnrc.yml") and "\n__metadata:" not in files.text("yarn.lock")
    # Yarn 1's flag overlooks what a workspace's package has added.
    of_yarn_1 = "--frozen-lockfile && yarn check --integrity"
    return {
        "node_tests": "test" if has_tests else None,
        "yarn_strictness": of_yarn_1 if is_yarn_1 else "--immutable",
    }


def _make_target(files: ProjectFiles) -> str | None:
    text = next(filter(None, map(files.text, MAKEFILES)), "")
    rules = re.findall(r"^([\w -]+):(?!:?=)", text, re.MULTILINE)
    targets = " ".join(rules).split()
    return next((name for name in ("test", "check") if name in targets), None)
