"""Finds the folders that a worker's programs need, outside the system's own.

A program on the PATH may be a link into a version manager's folder, and looks for its libraries
beside itself. The folder above a `bin` may also be one where the user keeps anything, so it is
shown whole only if it clearly is an installation.
"""

import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import hermit
from hermit.model.secrets.secret_values import is_env_file
from hermit.model.settings.sandbox import PathRules
from hermit.supervisor.sandbox.mounts import links_on_the_way

# Where the programs of a shim or a launcher are, which no link tells.
_IN_USERS_FOLDER = (
    *(".pyenv", ".rbenv", ".asdf", ".volta", ".rustup", ".sdkman", ".local/lib"),
    *(".nvm/nvm.sh", ".nvm/nvm-exec", ".nvm/alias"),
    *(".tool-versions", ".python-version", ".nvmrc", ".node-version"),
)
_IN_DATA_FOLDER = ("uv/python", "mise", "fnm", "pnpm", "pipx/shared")
_SYSTEM = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
_PARTS_OF_A_PREFIX = ("bin", "lib", "lib64", "libexec", "include", "share")
# In this order: venv, conda, Homebrew, a version manager, Go, a JDK, Maven, Flutter and gcloud.
_SIGNS_OF_AN_INSTALLATION = (
    *("pyvenv.cfg", "conda-meta", "Cellar", "shims", "pkg/tool", "lib/jvm.cfg", "bin/m2.conf"),
    *("bin/internal/engine.version", "lib/gcloud.py"),
)
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".php", ".jar")
_MANIFESTS = ("package.json", "pyproject.toml")


def toolchains(
    env: Mapping[str, str],
    programs: Iterable[str],
    shared: Collection[Path],
    changeable: Collection[Path],
) -> set[str]:
    """Return the paths that a worker must see to run its PATH, `programs` and Hermit.

    `shared` are folders, such as the user's home folder, that are never shown whole. `changeable`
    are the folders that a worker can change.
    """
    user = Path(env.get("HOME") or Path.home())
    data = Path(env.get("XDG_DATA_HOME") or user / ".local/share")
    found = {*(user / n for n in _IN_USERS_FOLDER), *(data / n for n in _IN_DATA_FOLDER)}
    found |= {Path(each) for each in (sys.prefix, sys.base_prefix, *hermit.__path__)}
    found |= {Path(each) for each in sys.path if each.endswith("-packages")}
    folders = [Path(each) for each in env["PATH"].split(os.pathsep) if os.path.isabs(each)]
    folders = [each for each in folders if may_follow(str(each), changeable)]
    files = [Path(each) for each in (sys.executable, *programs) if os.path.isabs(each)]
    for folder in (*folders, *user.glob(".nvm/versions/*/*/bin")):
        found |= {folder, *_installation(folder), *_installation(folder.resolve())}
        files += () if str(folder) in _SYSTEM else _links_out_of(folder)
    for file in (f for f in files if os.path.exists(f) and may_follow(str(f), changeable)):
        found.add(file)
        for folder in {file.parent, file.resolve().parent}:
            found.update(_installation(folder))
    found.discard(user / "share")  # beside ~/bin, that is more often a folder of documents
    return {str(path) for path in found if not _holds_any(path, shared)}


def may_follow(path: str, changeable: Collection[Path]) -> bool:
    """Return whether to show what a path leads to, given the folders that a worker can change.

    A worker could point a link there anywhere, so such a link is followed only to a program.
    """
    is_program = not {"bin", "node_modules"}.isdisjoint(Path(os.path.realpath(path)).parts)
    links = (link for link, _ in links_on_the_way(path))
    return is_program or not any(link.is_relative_to(f) for link in links for f in changeable)


def _holds_any(folder: Path, paths: Iterable[Path]) -> bool:
    """Return whether one of the paths is the folder, or lies in it."""
    place = os.path.join(os.path.realpath(folder), "")
    return any(f"{path}/".startswith(place) for path in paths)


def _links_out_of(folder: Path) -> list[Path]:
    with suppress(OSError):
        links = (entry for entry in os.scandir(folder) if entry.is_symlink())
        return [Path(entry) for entry in links if "/" in os.readlink(entry)]
    return []


def _installation(folder: Path) -> Iterator[Path]:
    """Yield the paths that the programs in a `bin` folder need, such as the `lib` beside it."""
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    if folder.name not in ("bin", "sbin", "shims"):
        return
    top = folder.parent
    if any(os.path.exists(top / sign) for sign in _SIGNS_OF_AN_INSTALLATION):
        yield from (top, *python_behind(top))
    # A project's `lib` is its source. Version managers that are clones have `libexec`.
    elif os.path.exists(top / "libexec") or not os.path.exists(top / ".git"):
        yield from (top / part for part in _PARTS_OF_A_PREFIX)


def python_behind(venv: Path) -> Iterator[Path]:
    """Yield the paths of the Python that a virtual environment uses, if the folder is one."""
    if (venv / "pyvenv.cfg").exists() and (python := venv / "bin/python").is_symlink():
        yield python  # for the links on its way
        top = python.resolve().parent.parent
        # Not `share`, which holds the user's data if that Python is in ~/.local.
        yield from (top / part for part in _PARTS_OF_A_PREFIX if part != "share")


def rules_for_scripts(commands: Iterable[list[str]], shared: Collection[Path]) -> PathRules:
    """Return path rules that show the files beside each script in these command lines.

    That is its package or else its folder, without the env files. Where that would show one of
    `shared`, it is only the scripts of the same kind beside it.
    """
    shown, hidden = list[Path](), list[Path]()
    for words in commands:
        scripts = (word for word in words if word == words[0] or word.endswith(_SCRIPTS))
        for script in (Path(s).resolve() for s in scripts if os.path.isabs(s) and _is_script(s)):
            folders = [each for each in script.parents[:3] if not _holds_any(each, shared)]
            packages = [f for f in folders if any((f / name).exists() for name in _MANIFESTS)]
            for folder in (packages or folders)[:1]:
                shown += (folder, *python_behind(folder / ".venv"))
                beside = {*folder.glob("*"), *script.parent.glob("*")}
                hidden += (each for each in beside if is_env_file(each.name) and each.is_file())
            if script.suffix and not folders:
                shown += (f for f in script.parent.glob(f"*{script.suffix}") if not f.is_symlink())
    return PathRules(readable=tuple(map(str, shown)), hidden=tuple(map(str, hidden)))


def _is_script(path: str) -> bool:
    """Return whether a file is a script that is not installed in a `bin`, as a program is."""
    with suppress(OSError), open(path, "rb") as file:
        is_installed = Path(path).resolve().parent.name in ("bin", "sbin", "shims")
        return path.endswith(_SCRIPTS) or (file.read(2) == b"#!" and not is_installed)
    return False
