"""Reads and writes commits, without a work tree and without hooks."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.projects.git.repo import Repo, listing
from hermit.system.git_calls import GitFailed, GitKilled

_AUTHOR = re.compile(r"^author (.*?) ?<(.*)> (\d+ [-+]\d+)$", re.MULTILINE)
_SIGNING_TIMEOUT = 30.0


class Commit(NamedTuple):
    """A commit, as git stores it."""

    id: str
    tree: str
    parents: tuple[str, ...]
    author: Mapping[str, str]  # the variables that give a new commit the same author and date
    message: str
    is_signed: bool = False
    committer: str = ""  # the name and the address

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1

    @property
    def identity(self) -> tuple[str, ...]:
        """Return the parts of a commit that a rebase keeps: author, date and message."""
        return (*self.author.values(), self.message)


class TreeEntry(NamedTuple):
    """A file, link or submodule in a git tree."""

    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


def read_commits(git: Repo, *revisions: str) -> list[Commit]:
    """Return the commits that `git rev-list` chooses, each after its parents."""
    ids = git.text("rev-list", "--topo-order", "--reverse", *revisions, "--").split()
    return [_parsed(id, os.fsdecode(content)) for id, content in read_objects(git, ids)]


def read_objects(git: Repo, ids: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Yield each of these ids with its object's content."""
    batch = git.run("cat-file", "--batch", data="\n".join(ids).encode()) if ids else b""
    place = 0
    for id in ids:
        start = batch.index(b"\n", place) + 1
        end = start + int(batch[place:start].split()[2])
        yield id, batch[start:end]
        place = end + 1


def _parsed(id: str, text: str) -> Commit:
    header, _, message = text.partition("\n\n")
    author = _AUTHOR.search(header)
    names = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")
    return Commit(
        id=id,
        tree=header.split(maxsplit=2)[1],
        parents=tuple(re.findall(r"^parent (\w+)$", header, re.MULTILINE)),
        author=dict(zip(names, author.groups(), strict=True)) if author else {},
        message=message,
        is_signed="\ngpgsig" in header,
        committer="".join(re.findall(r"^committer (.*>)", header, re.MULTILINE)),
    )


def write_commit(
    git: Repo,
    tree: str,
    parents: Sequence[str],
    message: str,
    author: Mapping[str, str] | None = None,
    *,
    sign: bool = False,
) -> str:
    """Write a commit that no ref points to yet, and return its id."""
    flags = [part for parent in dict.fromkeys(parents) for part in ("-p", parent)]
    data, env = os.fsencode(message.strip() + "\n"), git.identity | dict(author or {})
    if not sign:
        return git.text("commit-tree", "--no-gpg-sign", tree, *flags, data=data, env=env)
    try:
        # Without GPG_TTY, a prompt cannot take over the terminal that started the watcher.
        unattended = env | {"GPG_TTY": ""}
        signed = git.run(
            "commit-tree", "-S", tree, *flags, data=data, env=unattended, timeout=_SIGNING_TIMEOUT
        )
    except (GitFailed, GitKilled) as error:
        cause = f"the project signs its commits, and that failed or needs a prompt ({error})"
        fix = f"unlock your key, as with `git -C {git.top} commit-tree -S -m test HEAD:` or ssh-add"
        raise Refusal(f"{cause}; {fix}") from None
    return signed.decode().strip()


def signs_commits(git: Repo) -> bool:
    """Return whether the user's own commits in this repository are signed."""
    return git.answer("config", "--type=bool", "commit.gpgsign") == "true"


def entry_in(git: Repo, tree: str, name: str) -> TreeEntry | None:
    """Return what a tree or commit has at a path, or None for a folder or for nothing."""
    about = git.text("ls-tree", "-z", "--full-tree", tree, "--", name).partition("\t")[0].split()
    return TreeEntry(about[0], about[2]) if about and about[1] != "tree" else None


def _index_orders(git: Repo, entries: Mapping[str, TreeEntry | None]) -> bytes:
    """Return the input with which `update-index -z --index-info` sets or removes these paths."""
    any_id = git.text("hash-object", "--stdin")
    removals = [f"0 {any_id}\t{name}" for name in entries]  # also of a conflict's stages
    additions = [f"{each.mode} {each.id}\t{name}" for name, each in entries.items() if each]
    return listing([*removals, *additions])


def check_out(git: Repo, entries: Mapping[str, TreeEntry | None]) -> None:
    """Set these paths in a work tree and its index, whatever they hold. None removes one."""
    git.run("update-index", "-z", "--index-info", data=_index_orders(git, entries))
    for path in (git.top / name for name in sorted(entries, reverse=True) if not entries[name]):
        with suppress(OSError):
            path.unlink(missing_ok=True)
            os.removedirs(path.parent)
    kept = listing(name for name, entry in entries.items() if entry)
    git.run("checkout-index", "--force", "-u", "-z", "--stdin", data=kept)


def tree_with(git: Repo, tree: str, entries: Mapping[str, TreeEntry | None]) -> str:
    """Return a tree like `tree`, with these paths replaced. None removes one."""
    if not entries:
        return tree
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        git.run("read-tree", tree, env=env)
        git.run("update-index", "-z", "--index-info", data=_index_orders(git, entries), env=env)
        return git.text("write-tree", env=env)
