"""Turns path rules into Landlock's rules, and tests whether Landlock works on this machine.

Landlock mounts nothing and only allows. So a folder with a hidden part has its other entries
allowed one by one, the CLI gets a copy of its folder, and what would have to be protected inside a
writable folder is refused.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.settings.sandbox import LANDLOCK, SHELL_FILES, CliPlace, PathRules
from hermit.supervisor.sandbox.landlock.start import LIST, READ, WRITE, LandlockPlan
from hermit.supervisor.sandbox.mounts import TEMP, Mount, Mounts, real
from hermit.supervisor.sandbox.probe import failure_of
from hermit.system.folders import remove_folder
from hermit.system.programs import PACKAGE_PARENT, python_command

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")


@cache  # only a success is remembered
def find_working() -> str:
    """Return the name that stands for Landlock. Raises `Refusal` if it does not work here."""
    command = python_command("hermit.supervisor.sandbox.landlock.start", stdlib_only=True)
    if failure := failure_of(command):
        raise Refusal(f"Landlock does not work here ({failure})")
    return LANDLOCK


def mounts_for(rules: PathRules, cli: CliPlace | None) -> Mounts:
    """Return the mounts without the CLI's own folder, of which the program gets a copy."""
    if cli is None:
        return Mounts(rules)
    others = tuple(path for path in rules.writable if path != cli.folder)
    return Mounts(replace(rules, writable=others, hidden=(*rules.hidden, cli.folder)))


def plan_for(
    rules: PathRules,
    mounts: Mounts,
    cli: CliPlace | None,
    directory: str,
    folder: Path,
    repaired: Collection[Path],
) -> LandlockPlan:
    """Return the plan that confines one program, and make what it needs in the session's `folder`.

    `repaired` are the protected paths that the caller protects by other means. Raises `OSError` if
    any other path cannot be protected.
    """
    for path, mount in sorted(mounts.by_path.items()):
        is_exposed = mount is not Mount.WRITE and mounts.at(path.parent) is Mount.WRITE
        if is_exposed and path not in repaired:
            cause = f"Landlock cannot protect {path} inside a folder that the worker may change"
            fix = "use a worktree, install bubblewrap, or set `sandbox: off` in the profile"
            raise OSError(f"{cause}; {fix}")
    temp = str(folder.resolve() / TEMP.name)
    rights = dict(_rights(mounts))
    rights |= {f"/dev/{name}": WRITE for name in _DEVICES}
    rights |= {temp: WRITE, "/proc": READ}
    rights.setdefault(os.path.realpath(PACKAGE_PARENT), LIST)  # or Python would not find Hermit
    # Such as the home's `state/`, which the reading commands of `hermit` list.
    holders = {path.parent for path in real(rules.readable)} & set(real(rules.hidden))
    rights = dict.fromkeys(map(str, holders), LIST) | rights
    rights.setdefault("/dev/shm", WRITE & ~LIST)  # Python's and Chromium's locks need it
    plan = LandlockPlan(
        directory=directory,
        rights=rights,
        sockets=[str(path) for path in real(rules.readable) if path.is_socket()],
        variables={"TMPDIR": temp, "CLAUDE_CODE_TMPDIR": temp},
        login=None,
        replaced={str(file): str(shown) for file, shown in mounts.replaced.items()},
    )
    # A shell complains of a start-up file that it may not read, and not of an empty one.
    start_up = (path for path in rules.protected if os.path.basename(path) in SHELL_FILES)
    plan["replaced"] |= {str(file): os.devnull for file in real(start_up) if not mounts.shows(file)}
    if cli:
        _copy_cli_folder(cli, mounts, folder.resolve() / "cli", plan)
    return plan


def allow_reading(plan: LandlockPlan, files: Iterable[Path]) -> None:
    """Let the program read these files, except any that has become a folder or a link."""
    plain = (str(file) for file in files if os.path.isfile(file) and not os.path.islink(file))
    plan["rights"] |= {file: READ for file in plain if file not in plan["replaced"]}


def reset_folder(folder: Path, original: Path) -> None:
    """Reset a folder to the content that it had at the first call, which is kept in `original`."""
    if not original.exists():
        shutil.copytree(folder, original, symlinks=True)
        return
    remove_folder(folder)
    shutil.copytree(original, folder, symlinks=True)


def _rights(mounts: Mounts) -> Iterator[tuple[str, int]]:
    """Yield each path that Landlock must allow, with its rights, so as to match the mounts."""
    closed = {path for path in mounts.by_path if not mounts.shows(path)}
    closed |= {*mounts.replaced, Path("/dev")}
    divided = {parent for path in closed for parent in path.parents}
    # The right to list a folder holds for all below it.
    unlisted = {parent for path in closed if path.is_dir() for parent in path.parents}
    waiting = [path for path, mount in mounts.by_path.items() if mount is Mount.READ]
    while waiting:
        path = waiting.pop()
        if path in closed or path.is_symlink():
            continue
        if path not in divided:
            yield str(path), READ
            continue
        if path not in unlisted:
            yield str(path), LIST
        with suppress(OSError):
            waiting += [entry for entry in path.iterdir() if entry not in mounts.by_path]
    yield from ((str(path), WRITE) for path, at in mounts.by_path.items() if at is Mount.WRITE)


def _copy_cli_folder(cli: CliPlace, mounts: Mounts, copy: Path, plan: LandlockPlan) -> None:
    """Give the agent's CLI a folder of links to the visible parts of the user's CLI folder."""
    users = Path(cli.folder).resolve()
    remove_folder(copy)
    copy.mkdir(mode=0o700)
    for shown, content in mounts.replaced.items():
        shutil.copy(content, copy / shown.name)
    transcripts = users / cli.transcripts
    for entry in users.iterdir():
        is_shown = entry == transcripts or mounts.shows(entry.resolve())
        if is_shown and entry.name != cli.login and not (copy / entry.name).exists():
            (copy / entry.name).symlink_to(entry)
    plan["rights"] |= {str(copy): WRITE, str(transcripts.resolve()): LIST}
    plan["variables"][cli.variable] = str(copy)
    plan["login"] = (str(users / cli.login), str(copy / cli.login))
