"""Adds an impossible dependency to a project's manifests, to test whether the check notices.

The dependency is always a path with nothing at it. A name alone would be looked up in a registry,
where a stranger could publish a package under it.
"""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from hermit.projects.git.repo import Repo
from hermit.reports.doctor.broken_code import PYTHON_TESTS, is_own_file

_NAME = "hermit-doctor-missing"
_PATH = f"/dev/null/{_NAME}"  # nothing can be inside a device
_REQUIREMENT = f"{_NAME} @ file://{_PATH}"
_REQUIREMENTS_FILE = re.compile(r"(tests?/)?[\w.-]*requirements([\w.-]*|/[\w.-]+)\.txt")
_IN_PYPROJECT = (
    (r"^dependencies\s*=\s*\[", f'"{_REQUIREMENT}", ', ("project", "dependencies")),
    (
        r"^\[tool\.poetry\.dependencies\].*",
        f'\n{_NAME} = {{path = "{_PATH}"}}',
        ("tool", "poetry", "dependencies"),
    ),
    (r"^\[project\].*", f'\ndependencies = ["{_REQUIREMENT}"]', ("project", "dependencies")),
)

# An edit returns the manifest's new text, or None if the dependency has no place in it.
Edit = Callable[[str], str | None]


def broken_manifests(directory: Path, verify: str) -> Iterator[dict[Path, bytes]]:
    """Yield, for each language, its manifests with the dependency added.

    Each is tried alone, so that one language's failure cannot hide that another's is not checked.
    """
    tracked = Repo(directory).names("ls-files", "-z")
    python: dict[str, Edit] = {
        "pyproject.toml": _in_pyproject,
        "setup.cfg": _in_setup_cfg,
        "setup.py": _in_setup_py,
        **dict.fromkeys(filter(_REQUIREMENTS_FILE.fullmatch, tracked), _in_requirements),
    }
    first_manifest = directory / "requirements.txt"
    if found := _edited(directory, python):
        yield found
    elif PYTHON_TESTS.search(verify) and not first_manifest.is_symlink():
        yield {first_manifest: f"{_REQUIREMENT}\n".encode()}
    others = {"package.json": _in_package_json, "Cargo.toml": _in_cargo, "go.mod": _in_go_mod}
    for name, edit in others.items():
        if name in tracked and (found := _edited(directory, {name: edit})):
            yield found


def _edited(directory: Path, edits: dict[str, Edit]) -> dict[Path, bytes]:
    found = {}
    for name, edit in edits.items():
        if is_own_file(path := directory / name):
            with suppress(ValueError):  # it cannot be read, so it is no manifest
                if text := edit(path.read_text(encoding="utf-8-sig")):
                    found[path] = text.encode()
    return found


def _insertions(text: str, after: str, addition: str) -> Iterator[str]:
    """Yield a copy of `text` for each match of `after`, with `addition` inserted there."""
    for match in re.finditer(after, text, re.MULTILINE):
        yield text[: match.end()] + addition + text[match.end() :]


def _has_it_under(toml: str, keys: tuple[str, ...]) -> bool:
    """Return whether `toml` is valid and has the dependency under `keys`.

    An edit could have put the dependency into some tool's table instead.
    """
    with suppress(tomllib.TOMLDecodeError, KeyError):
        data = tomllib.loads(toml)
        for key in keys:
            data = data[key]
        return _NAME in str(data)
    return False


def _in_pyproject(text: str) -> str | None:
    # A list that is declared dynamic is in another file, and giving it here too is an error.
    project = tomllib.loads(text).get("project")
    is_dynamic = isinstance(project, dict) and "'dependencies'" in str(project.get("dynamic"))
    for after, addition, keys in _IN_PYPROJECT:
        if not (is_dynamic and keys[0] == "project"):
            for edited in _insertions(text, after, addition):
                if _has_it_under(edited, keys):
                    return edited
    return None


def _in_setup_cfg(text: str) -> str | None:
    # The list's first entry moves to a line of its own. `file:` names a requirements file.
    listed = _insertions(text, r"^install_requires *=(?! *file:)", f"\n    {_REQUIREMENT}\n    ")
    return next(listed, None)


def _in_setup_py(text: str) -> str | None:
    if "install_requires" in text:
        return next(_insertions(text, r"\binstall_requires\s*=", f'["{_REQUIREMENT}"] + '), None)
    argument = f'install_requires=["{_REQUIREMENT}"], '
    return next(_insertions(text, r"^\s*(setuptools\.)?setup\(", argument), None)


def _in_requirements(text: str) -> str:
    return f"{text}\n{_REQUIREMENT}\n"


def _in_package_json(text: str) -> str | None:
    package = json.loads(text)
    if not isinstance(package, dict):
        return None
    # An archive, since npm links a folder without looking whether it is there.
    package["dependencies"] = {**(package.get("dependencies") or {}), _NAME: f"file:{_PATH}.tgz"}
    return json.dumps(package, indent=2) + "\n"


def _in_cargo(text: str) -> str | None:
    addition = f'\n[dependencies.{_NAME}]\npath = "{_PATH}"\n'
    return text + addition if "package" in tomllib.loads(text) else None


def _in_go_mod(text: str) -> str:
    module = f"hermit.invalid/{_NAME}"
    return f"{text}\nrequire {module} v0.0.0\nreplace {module} => {_PATH}\n"
