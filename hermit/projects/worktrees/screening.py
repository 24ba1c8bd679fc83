"""Finds what must not land in a commit, whoever made it: secrets, copies and large files."""

import os
from collections.abc import Collection

from hermit.model.fields.records import record
from hermit.model.secrets.archives import secrets_within
from hermit.model.secrets.redaction import Redactor, describe
from hermit.model.text import one_line
from hermit.projects.git import filters
from hermit.projects.git.commits import (
    Commit,
    TreeEntry,
    entry_in,
    read_commits,
    read_objects,
    tree_with,
)
from hermit.projects.git.repo import Repo
from hermit.projects.worktrees.untracked_files import MAX_BYTES, secrets_in_file

_LINK_MODE = "120000"
_BATCH_BYTES = 20_000_000  # read at once
# For `git rev-list --not`. A card's own branch does not count, although it may have been pushed.
_PUBLISHED = ("--exclude=*/hermit/*", "--remotes")


@record
class CommitFilter:
    """Finds and removes what must stay out of a card's commits, such as secrets."""

    secrets: Redactor
    copied: Collection[str] = ()  # files that the project keeps out of git
    limits_size: bool = False  # whether a file over the size limit must stay out too

    def unfit_changes(self, git: Repo, old: str, new: str) -> dict[str, TreeEntry | None]:
        """Return the paths whose change between two trees must not land, each as it was before.

        A file that was only moved is fit, and so is a secret that the file held already.
        """
        parts = git.names("diff-tree", "-r", "-z", "--raw", "--no-renames", old, new)
        before: dict[str, TreeEntry | None] = {}
        after: dict[str, str] = {}
        for about, name in zip(parts[::2], parts[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _ = about.removeprefix(":").split()
            before[name] = TreeEntry(old_mode, old_id) if int(old_mode) else None
            if TreeEntry(new_mode, new_id).is_file or new_mode == _LINK_MODE:
                after[name] = new_id
        moved = {entry.id for entry in before.values() if entry}
        blobs = sorted(set(after.values()) - moved)
        sizes = _sizes(git, blobs)
        too_large = {id for id in blobs if self.limits_size and sizes[id] > MAX_BYTES}
        found = self._secrets_in(git, {id: sizes[id] for id in blobs if id not in too_large})

        def is_unfit(name: str, id: str) -> bool:
            entry = before[name]
            is_kept_out = name in self.copied or self.secrets.finds_in(os.fsencode(name))
            if id in too_large or (entry is None and is_kept_out):
                return True
            if id not in found or not (entry and entry.is_file):
                return id in found
            return not found[id] <= self._found_in(git, git.run("cat-file", "blob", entry.id))

        return {name: before[name] for name, id in after.items() if is_unfit(name, id)}

    def unfit_files(self, git: Repo, commit: Commit) -> dict[str, TreeEntry | None]:
        """Return the paths that a commit changes from every parent, and that must not land.

        Each comes with its entry in the first parent.
        """
        parents = commit.parents or (git.text("mktree", data=b""),)
        first, *others = (self.unfit_changes(git, each, commit.tree) for each in parents)
        return {name: was for name, was in first.items() if all(name in each for each in others)}

    def first_secret(self, git: Repo, base: str, tip: str) -> str | None:
        """Describe the first secret in the commits that `tip` adds to `base`, and no remote has."""
        for commit in read_commits(git, tip, "--not", base, *_PUBLISHED):
            cleaned = self.redacted(git, commit)
            subject = one_line(cleaned.message.partition("\n")[0], 60)
            if self.secrets.knows_any and (names := self.unfit_files(git, commit)):
                secret = describe(self.variables_in(git, commit.tree, min(names)))
                return f'the commit "{subject}" adds {secret} to {min(names)}'
            if cleaned != commit:
                found = self.secrets.found_in(
                    os.fsencode(" ".join((*commit.identity, commit.committer)))
                )
                secret = describe(self.secrets.variables_of(found))
                return f'the commit "{subject}" has {secret} in its message, author or committer'
        return None

    def redacted(self, git: Repo, commit: Commit) -> Commit:
        """Return a commit with its message, author and committer redacted.

        The user's own name and address are in all of their commits anyway, and so they stay.
        """

        def clean(person: str) -> str:
            if not (found := self.secrets.found_in(os.fsencode(person))):
                return person
            user = git.run("var", "GIT_COMMITTER_IDENT", env=git.identity)
            return person if found <= self.secrets.found_in(user) else self.secrets.clean(person)

        author = {
            name: value if name.endswith("DATE") else clean(value)
            for name, value in commit.author.items()
        }
        message, committer = self.clean_message(commit.message), clean(commit.committer)
        return commit._replace(message=message, author=author, committer=committer)

    def variables_in(self, git: Repo, tree: str, name: str) -> list[str]:
        """Return the variables whose secrets a file of a tree holds, also in its name."""
        entry = entry_in(git, tree, name)
        found = self._found_in(git, git.run("cat-file", "blob", entry.id)) if entry else set()
        return self.secrets.variables_of(found | self.secrets.found_in(os.fsencode(name)))

    def clean_message(self, message: str) -> str:
        """Redact known secrets, and text that looks like a key, in a commit's message."""
        return Redactor(()).clean(self.secrets.clean(message))

    def redacted_merge(self, git: Repo, merge: Commit) -> str:
        """Return a merge's tree, with the secrets that its resolutions add redacted.

        Putting back one side's file would silently undo the other side's change.
        """
        if not self.secrets.knows_any:
            return merge.tree
        screen, entries = CommitFilter(secrets=self.secrets), dict[str, TreeEntry | None]()
        ours, theirs = (screen.unfit_changes(git, each, merge.tree) for each in merge.parents)
        for name in ours.keys() & theirs.keys():
            if entry := entry_in(git, merge.tree, name):
                data = self.secrets.clean_bytes(git.run("cat-file", "blob", entry.id))
                entries[name] = entry._replace(
                    id=git.text("hash-object", "-w", "--stdin", data=data)
                )
        return tree_with(git, merge.tree, entries)

    def _secrets_in(self, git: Repo, sizes: dict[str, int]) -> dict[str, set[bytes]]:
        batches: list[list[str]] = []
        bytes_left = 0
        for id, size in sizes.items() if self.secrets.knows_any else ():
            if size >= bytes_left:
                batches.append([])
                bytes_left = _BATCH_BYTES
            batches[-1].append(id)
            bytes_left -= size
        blobs = (blob for batch in batches for blob in read_objects(git, batch))
        return {id: found for id, content in blobs if (found := self._found_in(git, content))}

    def _found_in(self, git: Repo, blob: bytes) -> set[bytes]:
        stored = filters.lfs_object(git, blob)
        return (
            secrets_in_file(stored, self.secrets) if stored else secrets_within(blob, self.secrets)
        )


def first_large_file(git: Repo, base: str, card_tip: str, landing: str) -> str | None:
    """Return the path of a file over the size limit that `landing` adds to `base`, if any.

    One that a remote has does not count. Nor does one that only cards' branches have: a worker's is
    taken out of those when it is saved, so the operator has committed it on purpose.
    """

    def large(tip: str, *excluded: str) -> set[str]:
        omitting = (f"--filter=blob:limit={MAX_BYTES + 1}", "--filter-print-omitted", "--quiet")
        listed = git.text("rev-list", "--objects", *omitting, tip, "--not", base, *excluded, "--")
        return {line[1:] for line in listed.splitlines() if line.startswith("~")}

    if found := large(landing):
        found &= large(card_tip, *_PUBLISHED)
        found -= large(card_tip, "--exclude=hermit/*", "--branches", "--tags", *_PUBLISHED)
    listed = git.text("rev-list", "--objects", landing, "--not", base, "--") if found else ""
    objects = (line.partition(" ") for line in listed.splitlines())
    return next((name for id, _, name in objects if id in found), None)


def _sizes(git: Repo, ids: list[str]) -> dict[str, int]:
    if not ids:
        return {}
    sizes = git.text("cat-file", "--batch-check=%(objectsize)", data="\n".join(ids).encode())
    return dict(zip(ids, map(int, sizes.split()), strict=True))
