"""Reading a repository's refs and config, and writing the folders of a private copy of them."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hermit.project.git_calls import GitFailed, run_git
from hermit.system.folders import remove_folder, walk_files

Setting = tuple[str, str | None]  # a key that stands alone has no value

STASH = "refs/stash"
_NO_BRANCH = b"ref: refs/heads/hermit-no-branch\n"
_PER_WORKTREE = ("refs/bisect/", "refs/worktree/", "refs/rewritten/")
_REF_STORES = ("refs", "packed-refs", "reftable", "logs", "shallow")
# Every other folder of the repository, such as `objects` and `lfs`, is linked into the copy.
_NOT_LINKED = (*_REF_STORES, "hooks", "worktrees", "rr-cache", "lost-found")
_IN_THE_COPY = (
    # The objects are shared, and the copy does not know all that needs them: nothing may prune.
    ("extensions.preciousObjects", "true"),
    # `git gc` would fail on these, which are read-only in the sandbox.
    ("gc.writeCommitGraph", "false"),
    ("gc.worktreePruneExpire", "never"),
    ("gc.reflogExpire", "never"),
    ("gc.reflogExpireUnreachable", "never"),
)


@dataclass(frozen=True)
class GitFolder:
    """Runs git on exactly this git folder, with no search for a repository above it."""

    path: Path

    def text(self, *arguments: str, data: str = "") -> str:
        env = {"GIT_DIR": str(self.path), "GIT_NO_REPLACE_OBJECTS": "1"}
        printed = run_git(self.path, *arguments, data=os.fsencode(data), env=env)
        return os.fsdecode(printed).removesuffix("\n")

    def answer(self, *arguments: str, data: str = "") -> str | None:
        """Return what git prints, or None if it fails."""
        with suppress(GitFailed):
            return self.text(*arguments, data=data)
        return None

    def commit(self, ref: str) -> str | None:
        return self.answer("rev-parse", "-q", "--verify", f"{ref}^{{commit}}")


def shared_refs(git: GitFolder) -> tuple[dict[str, str], dict[str, str], str | None]:
    """Return the ids of refs, the targets of symbolic refs, and the branch that is checked out.

    The stash is left out, as are the refs that belong to one worktree.
    """
    ids, links, checked_out = {}, {}, None
    listed = git.text("for-each-ref", "--format=%(refname)\t%(objectname)\t%(symref)\t%(HEAD)")
    for line in filter(None, listed.split("\n")):
        name, id, target, mark = line.split("\t")
        if mark == "*":
            checked_out = name
        if target:
            links[name] = target
        elif name != STASH and not name.startswith(_PER_WORKTREE):
            ids[name] = id
    return ids, links, checked_out


def stashes_of(git: GitFolder) -> list[tuple[str, str]]:
    """Return the commit and the message of each stash, newest first."""
    if (newest := git.commit(STASH)) is None:
        return []
    log = ("log", "--walk-reflogs", "--no-show-signature", "-z", "--format=%H %gs", STASH, "--")
    entries = (each.partition(" ") for each in git.text(*log).split("\0") if each)
    return [(commit, message) for commit, _, message in entries] or [(newest, "")]


def without_clashes(refs: Mapping[str, str], taken: Iterable[str]) -> dict[str, str]:
    """Return the refs that can exist beside `taken`. Git cannot have both `a` and `a/b`."""
    if not refs:
        return {}
    names = set(taken)
    folders = {folder for name in names for folder in _folders_of(name)}
    free = (name for name in refs if name not in names and name not in folders)
    return {name: refs[name] for name in free if names.isdisjoint(_folders_of(name))}


def _folders_of(ref: str) -> list[str]:
    parts = ref.split("/")
    return ["/".join(parts[:length]) for length in range(1, len(parts))]


def write_refs(git: GitFolder, refs: Mapping[str, str]) -> None:
    """Fill a new repository with refs, in one file however many there are."""
    if (git.path / "reftable").exists():
        git.text("update-ref", "--stdin", data="".join(f"create {n} {refs[n]}\n" for n in refs))
    else:
        lines = "".join(f"{refs[name]} {name}\n" for name in sorted(refs, key=os.fsencode))
        (git.path / "packed-refs").write_bytes(os.fsencode(f"# pack-refs with: sorted \n{lines}"))


def settings_of(git: GitFolder) -> list[Setting]:
    """Return the repository's own config, with the files that it includes."""
    settings = _parsed(git.text("config", "--local", "--includes", "-z", "--list"))
    # These hold paths that start from the real config's folder.
    relative = ("include.", "includeif.", "core.worktree")
    return [each for each in settings if not each[0].startswith(relative)]


def settings_in(file: Path, git: GitFolder, pattern: str) -> list[Setting]:
    """Return the keys of a config file that match. Git only parses the file, and obeys none."""
    found = git.answer(
        "config", "--file", str(file), "--no-includes", "-z", "--get-regexp", pattern
    )
    return _parsed(found or "")


def _parsed(listed: str) -> list[Setting]:
    entries = (each.partition("\n") for each in listed.split("\0") if each)
    return [(name, value if has_value else None) for name, has_value, value in entries]


def _write_config(folder: Path, settings: Iterable[Setting]) -> None:
    lines, last_header = [], ""
    for name, value in settings:
        group, _, key = name.rpartition(".")
        section, dot, subsection = group.partition(".")
        header = f"[{section} {_quoted(subsection)}]" if dot else f"[{section}]"
        if header != last_header:
            lines.append(last_header := header)
        lines.append(f"\t{key}" if value is None else f"\t{key} = {_quoted(value)}")
    (folder / "config").write_bytes(os.fsencode("\n".join(lines) + "\n"))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def make_copy(copy: Path, real: Path, settings: Sequence[Setting]) -> None:
    """Make a common git folder at `copy` that is like `real`, and has no refs yet."""
    copy.parent.mkdir(mode=0o700)  # a config may hold a login
    for name in ("refs", "worktrees", "reftable" if (real / "reftable").is_dir() else "refs/heads"):
        (copy / name).mkdir(parents=True)
    (copy / "HEAD").write_bytes(_NO_BRANCH)
    _write_config(copy, [*settings, *_IN_THE_COPY])
    if (real / "shallow").exists():
        shutil.copyfile(real / "shallow", copy / "shallow")
    _link_each(copy, (each for each in real.iterdir() if each.is_dir()), but=_NOT_LINKED)
    # So that git still refuses a branch that is checked out elsewhere.
    _link_each(copy / "worktrees", (real / "worktrees").iterdir())
    if real.name == ".git":  # a hook may look for the checkout's files from its own place
        _link_each(copy.parent, real.parent.iterdir(), but=[".git"])
    _copy_hooks(copy / "hooks", real / "hooks")


def _link_each(folder: Path, targets: Iterable[Path], but: Sequence[str] = ()) -> None:
    for target in targets:
        if target.name not in but:
            (folder / target.name).symlink_to(target)


def _copy_hooks(copy: Path, real: Path) -> None:
    """Copy the hooks, so that a tool can install its own. What is a link stays a link."""
    if real.is_symlink():
        copy.symlink_to(real)
        return
    copy.mkdir()
    for hook in real.glob("*"):
        if hook.is_symlink() or not hook.is_file():
            (copy / hook.name).symlink_to(hook)
        elif hook.suffix != ".sample":
            shutil.copy(hook, copy)


def make_reader(reader: Path, copy: Path, settings: Sequence[Setting]) -> None:
    """Make a repository at `reader` that has the copy's refs, and nothing else of the copy."""
    reader.mkdir(mode=0o700, exist_ok=True)
    (reader / "HEAD").write_bytes(_NO_BRANCH)
    _write_config(reader, settings)
    # Relative, so that they still hold if the project is moved after a crash.
    targets = {name: os.path.relpath(copy / name, reader) for name in _REF_STORES}
    for name, target in (targets | {"objects": "../../../objects"}).items():
        with suppress(FileExistsError):
            (reader / name).symlink_to(target)


def remove_special_files(top: Path, but: Sequence[Path] = ()) -> list[str]:
    """Remove each link, pipe and socket from git data that a program has had. Returns their paths.

    Git would follow a link to any file of the user's, and wait on a pipe for ever. The folders in
    `but` are not entered. A folder that is too deep to be searched is removed.
    """

    def is_passed_over(folder: os.DirEntry[str] | Path) -> bool:
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(folder, 0o700)  # or it would hide what it holds
        return Path(folder) in but

    if not top.is_dir() or is_passed_over(top):
        return []
    entries = walk_files(top, skip=is_passed_over, unread=lambda path, _: remove_folder(path))
    special = [entry.path for entry in entries if not entry.is_file(follow_symlinks=False)]
    for path in special:
        os.unlink(path)
    return special
