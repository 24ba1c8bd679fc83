"""Sets up the folders and settings that let package managers work in the sandbox.

The user's own caches and tool folders hold code that runs outside the sandbox, so they stay
read-only, and a worker gets separate ones. `XDG_DATA_HOME` and `XDG_STATE_HOME` are not moved:
version managers find the user's programs by the first, and Hermit finds its files by the second.
"""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hermit.model.settings.sandbox import PathRules
from hermit.system.folders import remove_folder
from hermit.workers.sandbox.tool_settings import (
    SETTINGS_VARIABLES,
    text_without_logins,
    tool_settings,
)
from hermit.workers.sandbox.user_paths import config_folder, user_folder

# By variable, the usual place of a folder that a package manager writes.
_FOLDERS = {
    "XDG_CACHE_HOME": ".cache",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "UV_TOOL_DIR": ".local/share/uv/tools",
    "UV_CREDENTIALS_DIR": ".local/share/uv/credentials",
    "HATCH_DATA_DIR": ".local/share/hatch",
    "npm_config_cache": ".npm",
    "PNPM_HOME": ".local/share/pnpm",
    "YARN_GLOBAL_FOLDER": ".yarn/berry",
    "BUN_INSTALL": ".bun",
    "BUN_INSTALL_CACHE_DIR": ".bun/install/cache",
    "CARGO_HOME": ".cargo",
    "GOPATH": "go",
    "GRADLE_USER_HOME": ".gradle",
}
# Where in a session's caches the tools keep what they can download or build again.
DOWNLOADS = (
    *("xdg_cache_home", "npm_config_cache", "pnpm_home/store", "yarn_global_folder/cache"),
    *("bun_install_cache_dir", "cargo_home/registry", "cargo_home/git", "gopath/pkg"),
    "gradle_user_home/caches",
)
# `uv python install` writes these again, even in a Python that is installed already.
_REWRITTEN_BY_UV = (
    *("BUILD", "lib/pkgconfig/*.pc"),
    *("lib/python*/EXTERNALLY-MANAGED", "lib/python*/_sysconfigdata*.py"),
)


def prepare(
    caches: Path, private: Path, env: Mapping[str, str], rules: PathRules, granted: Sequence[str]
) -> tuple[dict[str, str], PathRules]:
    """Set up a session's package caches and config, and return the variables and rules to add.

    `caches` is shared with other cards. `private` is this session's, and is made anew. `granted`
    are the paths that the profile itself allows.
    """
    caches.mkdir(parents=True, exist_ok=True)
    remove_folder(private)
    private.mkdir(mode=0o700, parents=True)
    of_settings = _rules_for_settings(env, private, granted)
    users = {name: _users_folder(name, env) for name in _FOLDERS}
    closed = (name for name in users if not any(map(users[name].is_relative_to, rules.writable)))
    own = {name: caches / name.lower() for name in closed}
    if cargo := own.get("CARGO_HOME"):  # Cargo keeps its settings with its cache
        for settings in users["CARGO_HOME"].glob("config*"):
            with suppress(OSError), _opened(cargo) as folder:
                os.symlink(settings, settings.name, dir_fd=folder)
    if pythons := own.get("UV_PYTHON_INSTALL_DIR"):
        with suppress(OSError):  # uv then downloads one
            _offer_pythons(users["UV_PYTHON_INSTALL_DIR"], pythons, private)

    config, pnpm = private / "config", (users | own)["PNPM_HOME"]
    _mirror_config(config_folder(env), config, pnpm / "store", rules + of_settings)
    # With XDG_CONFIG_HOME set, Bun looks only there, and would ask the public registry instead.
    if (bunfig := str(user_folder(env) / ".bunfig.toml")) in of_settings.readable:
        with suppress(FileExistsError):
            (config / ".bunfig.toml").symlink_to(of_settings.replaced.get(bunfig, bunfig))
    programs = [caches / "bin", pnpm / "bin", pnpm]
    programs += (
        own[name] / "bin" for name in ("CARGO_HOME", "GOPATH", "BUN_INSTALL") if name in own
    )
    variables = {name: str(folder) for name, folder in own.items()} | {
        "XDG_CONFIG_HOME": str(config),
        "UV_TOOL_BIN_DIR": str(caches / "bin"),
        "UV_PYTHON_BIN_DIR": str(caches / "bin"),
        # At the end, so that what a worker installs never stands in for a program of the user's.
        "PATH": os.pathsep.join(map(str, (env["PATH"], *programs))),
        # No hard link crosses a mount. uv would warn, and pnpm put its store in the workspace.
        "UV_LINK_MODE": env.get("UV_LINK_MODE", "copy"),
        "pnpm_config_store_dir": str(pnpm / "store"),
    }
    # Landlock cannot show one file for another, so tools are led to the copies where they can be.
    named = {name: env.get(name, "") for name in SETTINGS_VARIABLES}
    named["npm_config_userconfig"] = str(user_folder(env) / ".npmrc")
    copies = of_settings.replaced
    variables |= {name: copies[file] for name, file in named.items() if file in copies}
    # Git's config could switch off the hooks that check the work.
    own_rules = PathRules(writable=(str(caches), str(config)), protected=(str(config / "git"),))
    return variables, own_rules + of_settings


def _users_folder(name: str, env: Mapping[str, str]) -> Path:
    """Return the user's own folder for a variable such as `CARGO_HOME`."""
    usual, data = _FOLDERS[name], env.get("XDG_DATA_HOME")
    if data and usual.startswith(".local/share/"):
        usual = os.path.join(data, usual.removeprefix(".local/share/"))
    return user_folder(env) / (env.get(name) or usual)


@contextmanager
def _opened(cache: Path) -> Iterator[int]:
    """Make a cache folder and yield its descriptor, since a worker may swap it for a link."""
    cache.mkdir(exist_ok=True)
    descriptor = os.open(cache, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _offer_pythons(users: Path, own: Path, staging: Path) -> None:
    """Let uv find the Pythons that it installed for the user, in a folder that it can add to."""
    with _opened(own) as folder:
        for name in os.listdir(folder):
            if (own / name / "bin").is_symlink() and not (own / name / "bin").exists():
                os.rename(name, staging / f"uninstalled-{name}", src_dir_fd=folder)
        for python in users.glob("[!.]*"):
            if not python.is_symlink() and python.is_dir() and not (own / python.name).exists():
                copied = [file for pattern in _REWRITTEN_BY_UV for file in python.glob(pattern)]
                _mirror(python, staging / python.name, copied)
                os.rename(staging / python.name, python.name, dst_dir_fd=folder)


def _mirror(source: Path, target: Path, copied: Sequence[Path] = ()) -> None:
    """Make a folder of links to what `source` holds. The files in `copied` are real copies."""
    target.mkdir(exist_ok=True)
    for entry in source.glob("*"):
        below = [file for file in copied if file.is_relative_to(entry)]
        if entry in below:
            shutil.copyfile(entry, target / entry.name)
        elif below:
            _mirror(entry, target / entry.name, below)
        elif not os.path.lexists(target / entry.name):
            (target / entry.name).symlink_to(entry)


def _mirror_config(users: Path, config: Path, store: Path, rules: PathRules) -> None:
    """Make a writable config folder with links to the user's settings, so tools can add theirs."""
    (config / "pnpm").mkdir(parents=True)
    # Before version 11, the only variable that pnpm takes for its store makes npm warn.
    of_pnpm, settings = str(users / "pnpm/rc"), b""
    with suppress(OSError):
        settings = Path(rules.replaced.get(of_pnpm, of_pnpm)).read_bytes()
    (config / "pnpm/rc").write_bytes(settings + os.fsencode(f"\nstore-dir={store}\n"))
    _mirror(users / "git", config / "git")
    # A link to what is hidden would only keep a tool from making its own folder.
    opened = [Path(each) for each in (*rules.readable, *rules.writable)]
    shown = [path for path in opened if users in path.parents and os.path.exists(path)]
    shown += users.glob("*") if any(map(users.is_relative_to, opened)) else ()
    for path in sorted(shown):
        link = config / path.relative_to(users)
        if not any(each.is_symlink() for each in link.parents if config in each.parents):
            link.parent.mkdir(parents=True, exist_ok=True)
            if link.is_dir():
                _mirror(path, link)
            elif not os.path.lexists(link):
                link.symlink_to(rules.replaced.get(str(path), path))


def _rules_for_settings(env: Mapping[str, str], folder: Path, granted: Sequence[str]) -> PathRules:
    """Return path rules that show the tools' settings, with a clean copy of any that has a login.

    The copies go in `folder`. A file that the profile names itself is shown as it is.
    """
    files, replaced = tool_settings(env), {}
    whole = {os.path.realpath(path) for path in granted}
    for number, file in enumerate(files):
        with suppress(OSError):
            plain = None if os.path.realpath(file) in whole else text_without_logins(file)
            if plain is not None:
                (copy := folder / f"settings-{number}{file.suffix}").write_text(plain, "utf-8")
                replaced[str(file)] = str(copy)
    readable = (*map(str, files), *replaced.values())
    return PathRules(readable=readable, protected=tuple(replaced), replaced=replaced)
