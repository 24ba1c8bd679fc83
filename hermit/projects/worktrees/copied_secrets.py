"""Finds the secrets in the files that a project keeps out of git, such as its `.env`."""

import glob
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from hermit.model.home_names import NESTED_NAMES
from hermit.model.secrets.redaction import ANYWHERE, COMMITTED, LONGEST_SECRET, Redactor, Secret
from hermit.model.secrets.secret_values import (
    NAME_HINTS,
    TOKEN,
    USUAL_DEFAULTS,
    generated_secrets,
    is_env_file,
    named_secrets,
)
from hermit.model.secrets.settings_files import settings_in, variables_in
from hermit.model.text import decoded
from hermit.projects.git.repo import Repo
from hermit.system.file_stamps import file_stamp
from hermit.system.folders import walk_files
from hermit.system.git_calls import GitFailed

# By path, a file's stamp and the offsets of its parts that hold a secret, but never the secret.
Findings = dict[str, tuple[str, list[int]]]

_PART_BYTES = 1_000_000  # searched at once
_MOST_VALUES = 1000  # a name that has more is a field of some data, and no setting
_KEY_FILE = r".*\.(?:key|pem|token|secret)|\.(?:npmrc|netrc|pypirc|yarnrc.*)"
_PROGRAMS = (".py", ".rb", ".php", ".js", ".mjs", ".cjs", ".ts", ".go", ".java", ".cs", ".exs")
# These hold other people's published code, whose tests are full of made-up passwords.
_PACKAGES = {"node_modules", "site-packages", "vendor", "Pods", ".git", *NESTED_NAMES}
_SAMPLES = [f":(top,icase)*{word}*" for word in ("example", "sample", "template", ".dist")]
_MAY_HOLD_ONE = rf"""(?:{NAME_HINTS})[\w.-]{{0,60}}+["']?(?: *[=:>,]| \S+$)|:[^\s@]{{1,200}}+@"""


def files_named(project: str, patterns: Iterable[str]) -> Iterator[str]:
    """Yield the files that patterns of `copy` name, apart from installed packages."""
    for pattern in patterns:
        if not (os.path.isabs(pattern) or ".." in Path(pattern).parts or "\0" in pattern):
            for path in _matching(project, pattern):
                if not os.path.isdir(path):
                    yield path
                elif not is_in_packages(os.path.relpath(path, project)):
                    files = walk_files(path, skip=lambda folder: folder.name in _PACKAGES)
                    yield from (each.path for each in files)


def is_in_packages(name: str) -> bool:
    """Return whether a path in a project is, or lies in, a folder of installed packages."""
    return not _PACKAGES.isdisjoint(name.split("/"))


def _matching(folder: str, pattern: str) -> Iterator[str]:
    """Yield what `glob` would, but follow no `**` into packages, which would take seconds."""
    first, *rest = re.split(r"(?<![^/])\*\*(?:/|$)", pattern, maxsplit=1)
    for name in glob.glob(first, root_dir=folder, include_hidden=True) if first else [""]:
        path = os.path.join(folder, name)
        if not any(rest):
            yield path
            continue
        for each, subfolders, _ in os.walk(path):
            subfolders[:] = set(subfolders) - _PACKAGES
            yield from _matching(each, rest[0])


def secrets_in_files(paths: Iterable[str], findings: Findings | None = None) -> list[str]:
    """Return the secrets in settings files of any size. One that is not text has none.

    `findings` is brought up to date, and saves searching the whole of an unchanged file again.
    """
    findings = {} if findings is None else findings
    certain, others = set[str](), set[str]()
    for path in set(paths):
        try:
            if os.path.isfile(path):
                found = certain if _is_for_secrets(os.path.basename(path)) else others
                found.update(_secrets_in_file(path, findings))
        except OSError:
            continue  # then no worker can read it either
    return sorted(certain | _without_data(others))


def _without_data(secrets: Iterable[str]) -> set[str]:
    """Return the secrets, apart from the values of a name that has too many to be a setting."""
    unpacked = {each: Secret.unpack(each) for each in secrets}
    values = Counter(each.variable for each in unpacked.values() if each.label == ANYWHERE)
    return {each for each, secret in unpacked.items() if values[secret.variable] <= _MOST_VALUES}


def _secrets_in_file(path: str, findings: Findings) -> set[str]:
    """Return a file's secrets, and note in `findings` where they are."""
    stamp = file_stamp(Path(os.path.realpath(path) if os.path.islink(path) else path))
    searched_at, offsets = findings.get(path, ("", []))
    if searched_at != stamp:
        offsets = list(range(0, os.path.getsize(path), _PART_BYTES))
    parts: dict[int, set[str]] = {}
    if offsets:
        with open(path, "rb") as file:
            for offset in offsets if _is_text(file, path) else ():
                parts[offset] = set(_secrets_in_text(path, _part(file, offset)))
    found = {each for part in parts.values() for each in part}
    if found and not _is_for_secrets(os.path.basename(path)):
        found = _without_data(found)
    findings[path] = (stamp, [offset for offset, part in parts.items() if part & found])
    return found


def _is_text(file: BinaryIO, path: str) -> bool:
    start = file.read(8000)
    is_wide = start.startswith((b"\xff\xfe", b"\xfe\xff"))
    return is_wide or b"\0" not in start or is_env_file(os.path.basename(path))


def _part(file: BinaryIO, offset: int) -> str:
    """Return the text from an offset, with enough of the next part to finish a secret."""
    file.seek(offset)
    # PowerShell appends UTF-16 to a file in UTF-8.
    return decoded(file.read(_PART_BYTES + 4 * LONGEST_SECRET)).replace("\0", "")


def _secrets_in_text(path: str, text: str) -> Iterator[str]:
    name = os.path.basename(path)
    if _is_for_secrets(name):
        settings = list(variables_in(text) if is_env_file(name) else settings_in(text))
        # What is in no setting, such as all of Rails's master.key, goes by the file's name.
        in_settings = {each for _, value in settings for each in re.findall(TOKEN, value)}
        rest = [(name, each) for each in set(re.findall(TOKEN, text)) - in_settings]
        yield from named_secrets(settings)
        yield from generated_secrets([*settings, *rest])
    elif re.search(_MAY_HOLD_ONE, text.lower(), re.MULTILINE):
        yield from named_secrets(settings_in(text, is_code=name.endswith(_PROGRAMS)))


def _is_for_secrets(name: str) -> bool:
    return is_env_file(name) or re.fullmatch(_KEY_FILE, name) is not None


def without_placeholders(project: str, secrets: Collection[str], base: str | None) -> list[str]:
    """Return the secrets without placeholders, and mark those that the project has committed.

    A committed value is a placeholder if a sample such as `.env.example` has it, if it is short or
    a usual default, or if it is a word that the project also uses for other things.
    """
    git = Repo(Path(project))
    tracked = _tracked_lines(git, secrets, base, ":/")
    committed = _held_by(tracked, secrets)
    in_samples = _held_by(_tracked_lines(git, committed, base, *_SAMPLES), committed)
    lines = tracked.decode(errors="replace").splitlines() if committed else ()
    prose = "\n".join(line for line in lines if not any(named_secrets(settings_in(line))))

    def marked(packed: str) -> str | None:
        secret = Secret.unpack(packed)
        is_word = re.fullmatch(r"[A-Za-z_-]+", secret.value) and secret.value in prose
        is_usual = len(secret.value) < 6 or secret.value.lower() in USUAL_DEFAULTS
        if packed in in_samples or is_word or is_usual:
            return None
        return secret._replace(committed=COMMITTED).packed

    return list(filter(None, (marked(each) if each in committed else each for each in secrets)))


def _held_by(tracked: bytes, secrets: Collection[str]) -> set[str]:
    """Return the secrets that committed lines hold.

    For an assignment, the value has to stand there as a secret: `admin` is a word in most projects.
    """
    text = tracked.decode(errors="replace")
    given = (setting for line in text.splitlines() for setting in settings_in(line))
    given_as_secrets = {Secret.unpack(each).value for each in named_secrets(given)}

    def is_held(secret: str) -> bool:
        value, _, label, *_ = Secret.unpack(secret)
        if "\n" in value.strip():
            return all(line in text for line in value.splitlines())
        if label in ("", ANYWHERE):
            return value in text
        return value in given_as_secrets or Redactor([secret], for_code=True).finds_in(tracked)

    return set(filter(is_held, secrets))


def _tracked_lines(git: Repo, secrets: Collection[str], base: str | None, *paths: str) -> bytes:
    """Return the committed lines of these paths in which a secret may stand."""
    wanted = set()
    for value, _, label, *_ in map(Secret.unpack, secrets):
        wanted |= {line if len(line) >= 4 else label for line in value.splitlines()} - {ANYWHERE}
    if not (data := "\n".join(filter(None, wanted)).encode(errors="replace")):
        return b""
    plain = ("--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules")
    try:
        commits = {commit for ref in ("HEAD", base) if ref and (commit := git.commit(ref))}
        # On standard input, since every user can see a command's arguments.
        search = ("grep", "-I", "-h", "-F", *plain, "-f", "-", *commits, "--", *paths)
        env = {"GIT_LITERAL_PATHSPECS": "0"}
        return git.run(*search, data=data, env=env, also_ok=1) if commits else b""
    except GitFailed:
        return b""  # so every value counts as a secret
