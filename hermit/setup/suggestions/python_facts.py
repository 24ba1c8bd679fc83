"""Works out from a Python project's files how to build its environment and run its tests."""

import ast
import configparser
import re
import shlex
import shutil
import tomllib
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from hermit.model.text import head
from hermit.setup.suggestions.own_venv import Interpreter, OwnVenv, interpreter_for, package_name
from hermit.setup.suggestions.project_facts import Caveat, ProjectFiles, table
from hermit.setup.suggestions.recipes import REQUIREMENTS

_TEST_MODULE = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")
_PYTEST_SETTINGS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini")
_USUAL_LISTS = ("test", "tests", "testing", "dev")
_TESTS_READ = 10
_PIP, _UV_PIP = ".venv/bin/python -m pip install -q", "uv pip install -q --python .venv"
# A line of a pip-tools input that cannot be checked without building or fetching it.
_NOT_BY_NAME = re.compile(r"^\s*(-e|--editable|[./])|^[^#\n]*://", re.MULTILINE)

# A project's named lists of dependencies: its extras, or its groups.
Lists = dict[str, Any]


class PythonProject:
    """A project's Python files, from which its install and test commands are derived."""

    def __init__(self, files: ProjectFiles) -> None:
        self._files = files
        self._pyproject = files.parsed("pyproject.toml", tomllib.loads)
        self._requirements = sorted(filter(REQUIREMENTS.fullmatch, files.names))
        self._venv = OwnVenv.in_checkout(files.folder)
        self._groups = table(self._pyproject, "dependency-groups")

    def facts(self) -> dict[str, str]:
        """Return the values for the placeholders in Python's recipes, where known."""
        found = {
            "python_tests": self._tests,
            "uv_install": self._uv_install() if self._files.has("uv.lock") else None,
            "poetry_install": self._poetry_install() if self._files.has("poetry.lock") else None,
            "pip_install": self._pip_install() if self._uses_pip else None,
        }
        return {name: value for name, value in found.items() if value is not None}

    def caveats(self) -> Iterator[Caveat]:
        """Yield what the user must do before a worktree's environment can be like their own."""
        if not self._uses_pip:
            return
        if self._venv and self._venv.version and self._interpreter is None:
            cause = f"{self._venv.folder.name} was made with Python {self._venv.version}"
            yield Caveat(f"{cause}, which was not found", "install it, and name it in `setup`")
        elif self._interpreter and not self._interpreter.has_ensurepip and not self._by_uv:
            cause = f"{self._interpreter.command} cannot make an environment with pip in it"
            yield Caveat(cause, f"sudo apt install python{self._interpreter.version}-venv")
        if self._venv and not self._has_manifest:
            name = self._venv.folder.name
            if packages := sorted(self._venv.requested_packages() - set(self._tools)):
                freeze = f"uv pip freeze -p {name}" if self._by_uv else f"{name}/bin/pip freeze"
                yield Caveat(
                    f"no committed file lists what {name} has, so worktrees will lack "
                    + head(", ".join(packages), 200),
                    f"{freeze} --exclude-editable > requirements.txt; then commit that file",
                )

    # The tests

    @cached_property
    def _tests(self) -> str | None:
        """Return what follows `python -m` to run the tests, or None if there are no tests."""
        files = self._files
        modules = sorted(name for name in files.names if _TEST_MODULE.search(name))
        if not modules:
            return None
        settings = (*_PYTEST_SETTINGS, *self._requirements)
        if files.has("pytest.ini") or any("pytest" in files.text(name) for name in settings):
            return "pytest"
        if files.has("manage.py"):
            return "manage test"
        texts = [files.text(name) for name in modules[:_TESTS_READ]]
        if any("pytest" in each for each in texts) or not any("unittest" in each for each in texts):
            return "pytest"
        # Discovery enters packages only.
        folder = PurePosixPath(min(modules, key=lambda name: name.count("/"))).parent
        closed = (each for each in (folder, *folder.parents) if each.name)
        start = next((each for each in closed if f"{each}/__init__.py" not in files.names), None)
        return f"unittest discover -s {shlex.quote(str(start))}" if start else "unittest discover"

    # What is to be installed

    @cached_property
    def _tools(self) -> list[str]:
        """Return the programs that `verify` and the git hooks need, such as pytest."""
        is_needed = {
            "pytest": self._tests == "pytest",
            "pre-commit": self._files.has(".pre-commit-config.yaml"),
        }
        return [name for name, needed in is_needed.items() if needed]

    @cached_property
    def _extras(self) -> Lists:
        return (
            table(self._pyproject, "project", "optional-dependencies")
            or table(self._pyproject, "tool", "poetry", "extras")
            or _extras_in_setup_cfg(self._files.text("setup.cfg"))
            or _extras_in_setup_py(self._files.text("setup.py"))
        )

    def _chosen(self, lists: Lists) -> list[str]:
        """Return the names of the extras or groups that the tests and the git hooks need.

        The others are left out, because installing them all might conflict.
        """
        ranked = [name for name in dict.fromkeys((*_USUAL_LISTS, *lists)) if name in lists]
        with_pytest = [name for name in ranked if "pytest" in _packages(lists[name])]
        chosen = (with_pytest or [name for name in ranked if name in _USUAL_LISTS])[:1]
        if "pre-commit" in self._tools:
            with_hooks = (n for n in (*chosen, *ranked) if "pre-commit" in _packages(lists[n]))
            chosen += list(with_hooks)[:1]
        return list(dict.fromkeys(chosen))

    def _unlocked_tools(self, lock_file: str) -> list[str]:
        locked = self._files.text(lock_file)
        return [name for name in self._tools if f'\nname = "{name}"' not in locked]

    # The commands

    def _uv_install(self) -> str:
        command = ["uv", "sync", "--locked"]
        if table(self._pyproject, "tool", "uv", "workspace"):
            command += ["--all-packages"]
        command += _flags("--extra", self._chosen(self._extras))
        command += _flags("--group", self._chosen(self._groups))
        tools = self._unlocked_tools("uv.lock")
        return shlex.join(command) + (f" && {_UV_PIP} {shlex.join(tools)}" if tools else "")

    def _poetry_install(self) -> str:
        own_groups = table(self._pyproject, "tool", "poetry", "group")
        groups = {name: list(table(each, "dependencies")) for name, each in own_groups.items()}
        chosen = self._chosen(groups | self._groups)
        optional = [name for name in chosen if table(own_groups, name).get("optional")]
        flags = _flags("--extras", self._chosen(self._extras)) + _flags("--with", optional)
        install = shlex.join(["poetry", "install", "--no-interaction", *flags])
        steps = [self._make_venv(), f"POETRY_VIRTUALENVS_IN_PROJECT=true {install}"]
        if tools := self._unlocked_tools("poetry.lock"):
            steps += [f"{self._installer} {shlex.join(tools)}"]
        return " && ".join(steps)

    def _pip_install(self) -> str:
        # pip refuses to install anything without a hash beside a file that has hashes.
        hashed = [name for name in self._requirements if "--hash=" in self._files.text(name)]
        plain = _flags("-r", [name for name in self._requirements if name not in hashed])
        groups, extras = self._chosen(self._groups), ",".join(self._chosen(self._extras))
        package = ["-e", f".[{extras}]" if extras else "."] if self._is_package else []
        installs = [_flags("-r", hashed)]
        if groups and not self._by_uv:
            installs += [["pip>=25.1"]]  # the first with --group
        installs += [[*package, *_flags("--group", groups), *plain, *self._tools]]
        if inputs := self._compiled_from():
            # With no index, this fails unless the pinned files gave all that their inputs ask for.
            installs += [["--no-index", *_flags("-r", inputs)]]
        steps = [f"{self._installer} {shlex.join(each)}" for each in installs if each]
        if not self._has_manifest:
            first = f"{self._installer} -r requirements.txt"
            steps += [f"if test -f requirements.txt; then {first}; fi"]
        return " && ".join([self._make_venv(), *steps])

    def _compiled_from(self) -> list[str]:
        """Return the inputs, such as requirements.in, that the requirements files are locks of."""
        inputs = (name.removesuffix(".txt") + ".in" for name in self._requirements)
        present = (name for name in inputs if name in self._files.names)
        return [name for name in present if not _NOT_BY_NAME.search(self._files.text(name))]

    def _make_venv(self) -> str:
        python = self._interpreter.command if self._interpreter else "python3"
        # With no manifest and no environment, the project has been using the system's packages.
        shares = self._venv.sees_system_packages if self._venv else not self._has_manifest
        flag = " --system-site-packages" if shares else ""
        by_uv = f"uv venv -q --seed --allow-existing --python {python}"
        make = by_uv if self._by_uv else f"{python} -m venv"
        # pip comes last, so an environment that was cut short is made again.
        return f"(test -x .venv/bin/pip || {make}{flag} .venv)"

    @property
    def _installer(self) -> str:
        return _UV_PIP if self._by_uv else _PIP

    @cached_property
    def _by_uv(self) -> bool:
        """Return whether to install with uv instead of pip.

        uv is not the default, since it ignores pip's settings.
        """
        lacks_pip = self._interpreter is not None and not self._interpreter.has_ensurepip
        is_wanted = lacks_pip or (self._venv is not None and self._venv.is_made_by_uv)
        return is_wanted and shutil.which("uv") is not None

    @cached_property
    def _interpreter(self) -> Interpreter | None:
        return interpreter_for(self._files.folder, self._venv)

    @property
    def _is_package(self) -> bool:
        """Return whether the project is installable. A pyproject.toml may only configure tools."""
        declared = table(self._pyproject, "project") or table(self._pyproject, "build-system")
        return bool(declared) or self._files.has("setup.py")

    @property
    def _has_manifest(self) -> bool:
        has_lists = bool(self._requirements or self._chosen(self._groups))
        return self._is_package or has_lists or self._files.has("poetry.lock")

    @property
    def _uses_pip(self) -> bool:
        """Return whether this is a Python project that has no lock file of uv or Poetry.

        A stray script, such as a tasks.py, does not make it a Python project.
        """
        has_code = self._files.has("*.py", "pytest.ini", *_PYTEST_SETTINGS) or bool(self._venv)
        is_python = self._has_manifest or (self._tests is not None and has_code)
        return is_python and not self._files.has("uv.lock", "poetry.lock")


def _flags(flag: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]


def _packages(requirements: object) -> set[str]:
    listed = requirements if isinstance(requirements, list) else []
    return {package_name(each) for each in listed if isinstance(each, str)}


def _extras_in_setup_cfg(text: str) -> Lists:
    parser = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error):
        parser.read_string(text)
        return {name: value.splitlines() for name, value in parser.items("options.extras_require")}
    return {}


def _extras_in_setup_py(text: str) -> Lists:
    """Return the extras that are written out in the call. The file is parsed, and never run."""
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        for node in ast.walk(ast.parse(text)):
            is_extras = isinstance(node, ast.keyword) and node.arg == "extras_require"
            if is_extras and isinstance(given := getattr(node, "value", None), ast.Dict):
                return {
                    str(key.value): [n.value for n in ast.walk(each) if isinstance(n, ast.Constant)]
                    for key, each in zip(given.keys, given.values, strict=True)
                    if isinstance(key, ast.Constant)
                }
    return {}
