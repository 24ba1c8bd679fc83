"""Reads a pack's files from where it is kept: inside Hermit, a folder or a git repository."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from os.path import expanduser
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

import hermit
from hermit.model.errors import Refusal, Unreadable, did_you_mean
from hermit.model.fields.dotted_keys import find_setting
from hermit.model.fields.records import record
from hermit.model.flows.flow import fault_in_name
from hermit.model.settings.pack import MANIFEST, Pack
from hermit.model.settings.profile import Profile
from hermit.model.text import one_line
from hermit.shipped_files.updates import read_shipped
from hermit.store.layout import PACKS, FileRole, classify_path
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.settings_text import with_setting
from hermit.store.yaml.tree import load
from hermit.system.git_calls import clean_environment, transport_variables

BUILT_IN = Path(hermit.__file__).parent / "builtin_packs"
# Their files go among the home's own.
_SHARED_FOLDERS = ("profiles", "routines", "watches", "flows", "skills")
_URL = re.compile(r"(?:https?|ssh|git|file)://\S+|[\w.-]+@[\w.-]+:\S+")
_MOST_FILES, _MOST_BYTES = 300, 5_000_000
_CLONE_TIMEOUT = 120


@record
class PackFiles:
    """A pack as it was read from its source, before it is installed."""

    source: str  # where an update will read the pack from
    manifest: Pack
    files: dict[str, bytes]  # by their paths in the home


def built_in_names() -> list[str]:
    """Return the names of the packs that come with Hermit."""
    return sorted(file.parent.name for file in BUILT_IN.glob(f"*/{MANIFEST}"))


def fetch(typed: str) -> PackFiles:
    """Read and validate a pack, given a built-in name, a git URL or a folder.

    None of the pack's code is run.
    """
    if typed.lower() in built_in_names():
        return _read(typed.lower(), BUILT_IN / typed.lower())
    if _URL.fullmatch(typed):
        if re.match(r"https?://[^/]*@", typed):
            raise Refusal("that address holds a login, and would be committed; use git's helper")
        with tempfile.TemporaryDirectory() as folder:
            _clone(typed, folder)
            return _read(typed, Path(folder))
    path = Path(expanduser(typed)).absolute()
    if path.name == MANIFEST and path.is_file():
        path = path.parent
    if not path.is_dir():
        names = built_in_names()
        cause = f"{one_line(typed, 80)!r} is no folder, git URL or built-in pack"
        raise Refusal(f"{cause}{did_you_mean(typed, names)}; those are {', '.join(names)}")
    return _read(str(path), path)


def _clone(url: str, folder: str) -> None:
    command = ["git", "clone", "--quiet", "--depth=1", "--", url, folder]
    env = clean_environment() | transport_variables() | {"GIT_TERMINAL_PROMPT": "0"}
    try:
        done = subprocess.run(command, env=env, capture_output=True, timeout=_CLONE_TIMEOUT)
    except subprocess.TimeoutExpired:
        raise Refusal(
            f"cloning {url} took over {_CLONE_TIMEOUT}s; clone it, and add the folder"
        ) from None
    if done.returncode:
        message = one_line(done.stderr.decode(errors="replace").strip().partition("\n")[0], 200)
        raise Refusal(f"{url} could not be cloned ({message}); check the address")


def _read(source: str, folder: Path) -> PackFiles:
    if not (folder / MANIFEST).is_file():
        raise Refusal(f"{source} has no {MANIFEST}; `hermit pack.new` starts a pack")
    own = dict(_files_in(folder))
    try:
        manifest = read_record(Pack, load(own[MANIFEST]), None)
    except Unreadable as error:
        raise Refusal(f"{source}: {MANIFEST}:{error.line}: {error}") from None
    _require_version(manifest)
    files = {}
    for name, data in own.items():
        is_shared = name.partition("/")[0] in _SHARED_FOLDERS
        path = f"state/{name}" if is_shared else f"{PACKS}/{manifest.name}/{name}"
        if classify_path(path).role is FileRole.STRAY:
            raise Refusal(f"{source}: {name}: {classify_path(path).name}")
        role, stem = classify_path(path)[:2]
        if role is FileRole.FLOW and (fault := fault_in_name(stem)):
            raise Refusal(f"{source}: {name}: {fault}")
        try:
            data = _with_default_login(read_shipped(path, data), data)
        except Unreadable as error:
            raise Refusal(f"{source}: {name}:{error.line}: {error}") from None
        if classify_path(path).role is not FileRole.IGNORED:
            files[path] = data
    return PackFiles(source=source, manifest=manifest, files=files)


def _with_default_login(record: object, data: bytes) -> bytes:
    """Add `default_login: true` to the file of an agent's profile that does not set that key.

    A pack's author cannot know how a home logs in.
    """
    if isinstance(record, Profile) and record.agent_name and "default_login" not in record.lines:
        return with_setting(data, find_setting(Profile, "default_login"), True)
    return data


def _files_in(folder: Path) -> Iterator[tuple[str, bytes]]:
    count = size = 0
    for top, folders, names in os.walk(folder):
        folders[:] = [each for each in folders if each[0] != "." and each != "__pycache__"]
        for path in (Path(top, name) for name in (*folders, *names) if name[0] != "."):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink() or not (path.is_dir() or path.is_file()):
                raise Refusal(
                    f"{name} in the pack is a link or a special file; make it a plain one"
                )
            count, size = count + 1, size + path.stat().st_size * path.is_file()
            if count > _MOST_FILES or size > _MOST_BYTES:
                raise Refusal(
                    f"a pack may have {_MOST_FILES} files and 5 MB; is {folder} the right one?"
                )
            if path.is_file():
                yield name, path.read_bytes()


def _require_version(pack: Pack) -> None:
    wanted = f">={pack.hermit}" if pack.hermit[:1].isdigit() else pack.hermit
    try:
        fits = SpecifierSet(wanted).contains(hermit.__version__, prereleases=True)
    except InvalidSpecifier:
        raise Refusal(
            f'{MANIFEST}: `hermit` is no range of versions; write it like ">=0.1"'
        ) from None
    if not fits:
        cause = f"{pack.name} needs Hermit {wanted}, and this is {hermit.__version__}"
        raise Refusal(f"{cause}; install a Hermit that fits")
