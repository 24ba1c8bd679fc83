"""The secrets in the files that a project keeps out of git, such as its `.env`."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

from hermit.model.redaction import Redactor, name_and_value
from hermit.model.secret_values import is_env_file, named_secrets, random_tokens, settings_in
from hermit.project.git_calls import GitFailed
from hermit.project.repo import Repo
from hermit.system.folders import walk_files

_LARGEST_FILE = 200_000
_MOST_IN_A_FOLDER = 100  # a larger one holds packages or data
_KEY_FILE = r".*\.(?:key|pem|token|secret)|\.(?:npmrc|netrc|pypirc|yarnrc.*)"


def files_named(project: str, patterns: Iterable[str], *, deep: bool) -> Iterator[str]:
    """Yield the files that patterns of `copy` name. Unless `deep`, `**` goes one folder down."""
    for pattern in patterns:
        if os.path.isabs(pattern) or ".." in Path(pattern).parts or "\0" in pattern:
            continue
        for each in {pattern, pattern.replace("**/", "")}:
            for name in glob.glob(each, root_dir=project, recursive=deep, include_hidden=True):
                yield from _files_at(os.path.join(project, name))


def _files_at(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    files = [each.path for each in islice(walk_files(path), _MOST_IN_A_FOLDER + 1)]
    if len(files) <= _MOST_IN_A_FOLDER:
        return files
    return [each for each in files if _is_for_secrets(os.path.basename(each))]


def secrets_in_file(path: str) -> list[str]:
    """Return the secrets in a settings file. One that is not text has none."""
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_FILE:
            return []
        text = Path(path).read_bytes().decode("utf-8-sig", errors="replace")
    except OSError:
        return []  # then no worker can read it either
    if "\0" in text:
        return []
    if _is_for_secrets(os.path.basename(path)):
        return [*named_secrets(settings_in(text)), *random_tokens(text)]
    literals = (each for each in settings_in(text) if not re.match(r"[\w.]+[(\[]|\$", each[1]))
    return list(named_secrets(literals))


def _is_for_secrets(name: str) -> bool:
    return is_env_file(name) or re.fullmatch(_KEY_FILE, name) is not None


def without_placeholders(project: str, secrets: Collection[str], base: str | None) -> list[str]:
    """Return the secrets that the project's commits do not hold anyway, as `.env.example` does.

    For an assignment, the value has to stand there as a secret: `admin` is a word in most projects.
    """
    tracked = _tracked_lines(Repo(Path(project)), secrets, base)
    text = tracked.decode(errors="replace")
    given = (setting for line in text.splitlines() for setting in settings_in(line))
    given_as_secrets = {name_and_value(each)[1] for each in named_secrets(given)}

    def is_placeholder(secret: str) -> bool:
        name, value = name_and_value(secret)
        if "\n" in value.strip():
            return all(line in text for line in value.splitlines())
        if not name:
            return value in text
        return value in given_as_secrets or Redactor([secret], for_code=True).finds_in(tracked)

    return [secret for secret in secrets if not is_placeholder(secret)]


def _tracked_lines(git: Repo, secrets: Collection[str], base: str | None) -> bytes:
    """Return the committed lines in which a secret may stand."""
    wanted = set()
    for name, value in map(name_and_value, secrets):
        wanted |= {line if len(line) >= 4 else name for line in value.splitlines()}
    if not (data := "\n".join(filter(None, wanted)).encode(errors="replace")):
        return b""
    plain = ("--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules")
    try:
        commits = {commit for ref in ("HEAD", base) if ref and (commit := git.commit(ref))}
        # On standard input, since every user can see a command's arguments.
        search = ("grep", "-I", "-h", "-F", *plain, "-f", "-", *commits, "--", ":/")
        env = {"GIT_LITERAL_PATHSPECS": "0"}
        return git.run(*search, data=data, env=env, also_ok=1) if commits else b""
    except GitFailed:
        return b""  # so every value counts as a secret
