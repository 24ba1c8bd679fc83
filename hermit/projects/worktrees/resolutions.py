"""Remembers how merge conflicts were resolved, so that the same conflict is resolved once.

Git's own `rerere` is not used, since its cache would switch it on for the user's merges too.
"""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from hermit.projects.git.commits import Commit, TreeEntry, entry_in, tree_with
from hermit.projects.git.repo import Repo
from hermit.projects.git.tree_merge import merge_commits
from hermit.system.line_merge import merge_lines

_REFS = "refs/hermit/resolutions"
_CONFLICT = re.compile(
    rb"^<{7,} .*?\n(.*?)(?:^\|{7,} .*?)?^={7,}\r?\n(.*?)^>{7,} .*?\n", re.MULTILINE | re.DOTALL
)
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


class _Conflict(NamedTuple):
    """A conflict in one file, in a form that does not depend on which side is merged into which."""

    name: str
    ref: str  # where its resolution is kept
    text: bytes  # with the markers, if it has any


def merge_alone(git: Repo, merge: Commit) -> str:
    """Return the tree of a merge commit without any change that does not resolve a conflict."""
    automatic = merge_commits(git, *merge.parents)
    resolved = {
        name: _resolution(git, entry_in(git, automatic.tree, name), entry_in(git, merge.tree, name))
        for name in automatic.conflicts
    }
    return tree_with(git, automatic.tree, resolved)


def _resolution(git: Repo, marked: TreeEntry | None, final: TreeEntry | None) -> TreeEntry | None:
    """Return a conflicting file with those of its edits that touch a conflict."""
    text = _text(git, marked)
    conflicts = [
        (text.count(b"\n", 0, each.start()), text.count(b"\n", 0, each.end()))
        for each in _CONFLICT.finditer(text)
    ]
    if not (conflicts and marked and final and final.is_file):
        return final
    lines, final_lines = _LINE.findall(text), _LINE.findall(_text(git, final))
    plain = ("--text", "--no-ext-diff", "--no-textconv", "--no-color", "--inter-hunk-context=0")
    hunks = _HUNK.findall(git.run("diff", "--unified=0", *plain, marked.id, final.id))
    for hunk in reversed(hunks):
        old, new = _lines_of(*hunk[:2]), _lines_of(*hunk[2:])
        if any(old.start <= end and start <= old.stop for start, end in conflicts):
            lines[old] = final_lines[new]
    return TreeEntry(final.mode, _store(git, b"".join(lines)))


def _lines_of(first: bytes, count: bytes) -> slice:
    """Read one side of a hunk's header. An empty side names the line before it."""
    length = int(count or 1)
    start = int(first) - bool(length)
    return slice(start, start + length)


def remember(git: Repo, commits: Iterable[Commit], tip: str) -> None:
    """Keep the resolutions in these commits, for any card that meets the same conflicts.

    A resolution that a later commit up to `tip` has changed is not kept.
    """
    orders = {}
    for conflict, marked, merge in _conflicts_in(git, commits):
        after, final = entry_in(git, merge.tree, conflict.name), entry_in(git, tip, conflict.name)
        is_final = _resolution(git, marked, after) == _resolution(git, marked, final)
        is_unfit = after and (not after.is_file or _CONFLICT.search(_text(git, after)))
        if is_unfit or not is_final:
            continue
        rows = [f"100644 blob {_store(git, conflict.text)}\tbefore\n"]
        rows += [f"{after.mode} blob {after.id}\tafter\n"] if after else []
        orders[conflict.ref] = git.text("mktree", data="".join(rows).encode())
    git.update_refs("".join(f"update {ref} {tree}\n" for ref, tree in orders.items()))


def forget(git: Repo, commits: Iterable[Commit]) -> None:
    """Drop what is remembered for the conflicts that these commits resolve."""
    refs = {conflict.ref for conflict, _, _ in _conflicts_in(git, commits)}
    git.update_refs("".join(f"delete {ref}\n" for ref in refs))


def _conflicts_in(
    git: Repo, commits: Iterable[Commit]
) -> Iterator[tuple[_Conflict, TreeEntry | None, Commit]]:
    """Yield each conflict of these merges, with its file as git leaves it and its merge."""
    for merge in (commit for commit in commits if len(commit.parents) == 2):
        automatic = merge_commits(git, *merge.parents)
        for name, versions in automatic.conflicts.items():
            conflict = _identify(git, automatic.tree, name, versions)
            yield conflict, entry_in(git, automatic.tree, name), merge


def recall(git: Repo, ours: str, theirs: str) -> dict[str, TreeEntry | None]:
    """Return, by path, the conflicting files of a merge that were resolved before.

    None stands for a file that was resolved by deleting it.
    """
    known = set(git.text("for-each-ref", "--format=%(refname)", _REFS).split())
    if not known:
        return {}
    automatic, resolved = merge_commits(git, ours, theirs), dict[str, TreeEntry | None]()
    for name, versions in automatic.conflicts.items():
        _, ref, now = _identify(git, automatic.tree, name, versions)
        if ref not in known:
            continue
        before, after = _text(git, entry_in(git, ref, "before")), entry_in(git, ref, "after")
        if now == before:
            resolved[name] = after
        elif after and (text := merge_lines(now, before, _text(git, after))) is not None:
            resolved[name] = TreeEntry(after.mode, _store(git, text))
    return resolved


def _identify(git: Repo, tree: str, name: str, versions: list[TreeEntry]) -> _Conflict:
    text = _text(git, entry_in(git, tree, name))
    sides = [sorted(each) for each in _CONFLICT.findall(text)]
    conflict = (name, sides) if sides else (name, sorted(versions))
    ref = f"{_REFS}/{sha256(repr(conflict).encode()).hexdigest()[:32]}"

    def unlabelled(found: re.Match[bytes]) -> bytes:
        return b"<<<<<<< one\n%s=======\n%s>>>>>>> other\n" % tuple(sorted(found.groups()))

    return _Conflict(name, ref, _CONFLICT.sub(unlabelled, text) if sides else b"")


def _text(git: Repo, entry: TreeEntry | None) -> bytes:
    return git.run("cat-file", "blob", entry.id) if entry and entry.is_file else b""


def _store(git: Repo, text: bytes) -> str:
    return git.text("hash-object", "-w", "--no-filters", "--stdin", data=text)
