"""Finding the folders that a worker's programs need, outside the system's own.

A program on the PATH may be a link into a version manager's folder, and looks for its libraries
beside itself. So the sandbox shows the whole installation that each one belongs to.
"""

import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import hermit

# Where the programs of a shim or a launcher are, which no link tells.
_IN_USERS_FOLDER = (
    *(".pyenv", ".nvm", ".rbenv", ".asdf", ".volta", ".rustup", ".sdkman", ".local/lib"),
    *(".tool-versions", ".python-version", ".nvmrc", ".node-version", ".cargo/config.toml"),
)
_IN_DATA_FOLDER = ("uv/python", "mise", "fnm", "pnpm", "pipx/shared")
_SYSTEM = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
_SIGNS_OF_AN_INSTALLATION = ("lib", "libexec", "pyvenv.cfg")


def toolchains(
    env: Mapping[str, str], programs: Iterable[str], shared: Collection[Path]
) -> set[str]:
    """Return what a worker with this environment must see to run its PATH, `programs` and Hermit.

    `shared` are folders, such as the user's own, that hold much else beside a `bin`.
    """
    user = Path(env.get("HOME") or Path.home())
    data = Path(env.get("XDG_DATA_HOME") or user / ".local/share")
    found = {*(user / n for n in _IN_USERS_FOLDER), *(data / n for n in _IN_DATA_FOLDER)}
    found |= {Path(each) for each in (sys.prefix, sys.base_prefix, *hermit.__path__)}
    found |= {Path(each) for each in sys.path if each.endswith("-packages")}
    folders = [Path(each) for each in env["PATH"].split(os.pathsep) if os.path.isabs(each)]
    files = [Path(each) for each in (sys.executable, *programs) if os.path.isabs(each)]
    for folder in folders:
        found |= {folder, *_installation(folder), *_installation(folder.resolve())}
        files += () if str(folder) in _SYSTEM else _links_out_of(folder)
    for file in filter(os.path.exists, files):
        found.add(file)
        for folder in {file.parent, file.resolve().parent}:
            found.update(_installation(folder))
    return {str(path) for path in found if not any(each.is_relative_to(path) for each in shared)}


def _links_out_of(folder: Path) -> list[Path]:
    with suppress(OSError):
        links = (entry for entry in os.scandir(folder) if entry.is_symlink())
        return [Path(entry) for entry in links if "/" in os.readlink(entry)]
    return []


def _installation(folder: Path) -> Iterator[Path]:
    """Yield the installation that a folder of programs is part of, and any that it builds on."""
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    top = folder.parent
    has_signs = any((top / sign).exists() for sign in _SIGNS_OF_AN_INSTALLATION)
    # A project may have a `bin` and a `lib` too. Version managers that are clones have `libexec`.
    is_project = (top / ".git").exists() and not (top / "libexec").exists()
    if folder.name not in ("bin", "sbin", "shims") or not has_signs or is_project:
        return
    yield top
    yield from python_behind(top)


def python_behind(venv: Path) -> Iterator[Path]:
    """Yield the Python installation that a folder builds on, if it is a virtual environment."""
    if (venv / "pyvenv.cfg").exists() and (python := venv / "bin/python").is_symlink():
        yield python  # for the links on its way
        yield python.resolve().parent.parent
