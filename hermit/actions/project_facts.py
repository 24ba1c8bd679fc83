"""What a project's files say about its tests and dependencies. Nothing of it is run."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from hermit.actions.recipes import MAKEFILES

_TEST_MODULE = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")
_PYTEST_SETTINGS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini")
_REQUIREMENTS = re.compile(
    r"((dev|test)[-_])?requirements([-_./](dev|tests?|testing|base))?\.txt", re.IGNORECASE
)
_USUAL_EXTRAS = ("test", "tests", "testing", "dev")
_TESTS_READ = 10


@dataclass(frozen=True, kw_only=True)
class Files:
    """What a new worktree would hold."""

    folder: Path  # the user's own checkout
    names: frozenset[str]
    read: Callable[[str], bytes]

    def has(self, *patterns: str) -> bool:
        on_top = [name for name in self.names if "/" not in name]
        return any(fnmatchcase(name, pattern) for name in on_top for pattern in patterns)

    def text(self, name: str) -> str:
        return self.read(name).decode("utf-8-sig", errors="replace") if name in self.names else ""

    def parsed(self, name: str, parse: Callable[[str], object]) -> object:
        try:
            return parse(self.text(name))
        except ValueError:
            return None


def facts_of(files: Files) -> dict[str, str]:
    """The values for the names in recipes. One that is not known is absent."""
    found = {**_python(files), **_node(files), "make_tests": _make_target(files)}
    return {name: value for name, value in found.items() if value is not None}


def _table(data: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _python(files: Files) -> dict[str, str | None]:
    pyproject = files.parsed("pyproject.toml", tomllib.loads)
    tests = _python_tests(files)
    extras = _for_tests(_table(pyproject, "project", "optional-dependencies"))
    groups = _for_tests(_table(pyproject, "dependency-groups"))
    return {
        "python_tests": tests,
        "own_python": _own_python(files, tests),
        "uv_flags": _flag("--extra", extras) + _flag("--group", groups),
        "poetry_flags": _flag("--extras", extras),
        "pip_arguments": shlex.join(_pip_arguments(files, pyproject, extras, tests)) or None,
    }


def _python_tests(files: Files) -> str | None:
    """What follows `python -m`."""
    modules = sorted(name for name in files.names if _TEST_MODULE.search(name))
    if not modules:
        return None
    settings = (*_PYTEST_SETTINGS, *filter(_REQUIREMENTS.fullmatch, files.names))
    if files.has("pytest.ini") or any("pytest" in files.text(name) for name in settings):
        return "pytest"
    if files.has("manage.py"):
        return "manage test"
    texts = [files.text(name) for name in modules[:_TESTS_READ]]
    if any("pytest" in text for text in texts) or not any("unittest" in text for text in texts):
        return "pytest"
    # Discovery enters packages only.
    folder = PurePosixPath(min(modules, key=lambda name: name.count("/"))).parent
    closed = (each for each in (folder, *folder.parents) if each.name)
    start = next((each for each in closed if f"{each}/__init__.py" not in files.names), None)
    return f"unittest discover -s {shlex.quote(str(start))}" if start else "unittest discover"


def _own_python(files: Files, tests: str | None) -> str | None:
    for name in (".venv", "venv"):
        venv = files.folder / name
        can_test = tests != "pytest" or any(venv.glob("lib/*/site-packages/pytest"))
        if tests and can_test and (venv / "bin/python").exists():
            return shlex.quote(str(venv / "bin/python"))
    return None


def _for_tests(lists: dict[str, Any]) -> str | None:
    """The one list of dependencies that the tests need. Several might conflict."""
    with_pytest = [name for name, wanted in lists.items() if "pytest" in str(wanted)]
    return next((name for name in (*_USUAL_EXTRAS, *with_pytest) if name in lists), None)


def _flag(flag: str, value: str | None) -> str:
    return f" {flag} {shlex.quote(value)}" if value else ""


def _pip_arguments(
    files: Files, pyproject: object, extra: str | None, tests: str | None
) -> Iterator[str]:
    # A pyproject.toml may hold nothing but the settings of tools.
    is_package = _table(pyproject, "project") or _table(pyproject, "build-system")
    if is_package or files.has("setup.py"):
        yield from ("-e", f".[{extra}]" if extra else ".")
    for name in sorted(filter(_REQUIREMENTS.fullmatch, files.names)):
        yield from ("-r", name)
    if tests == "pytest":
        yield "pytest"


def _node(files: Files) -> dict[str, str | None]:
    package = _table(files.parsed("package.json", json.loads))
    script = _table(package, "scripts").get("test")
    has_tests = isinstance(script, str) and script.strip() and "no test specified" not in script
    installs = any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces"))
    return {
        "node_tests": "test" if has_tests else None,
        "if_node_dependencies": "" if installs or files.has("pnpm-workspace.yaml") else None,
    }


def _make_target(files: Files) -> str | None:
    text = next(filter(None, map(files.text, MAKEFILES)), "")
    rules = re.findall(r"^([\w -]+):(?!:?=)", text, re.MULTILINE)
    targets = " ".join(rules).split()
    return next((name for name in ("test", "check") if name in targets), None)
