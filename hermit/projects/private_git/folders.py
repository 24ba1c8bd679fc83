"""Reads a repository's refs and config, and writes the folders of a private copy of them."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hermit.model.fields.records import record
from hermit.projects.git.config_files import Setting, config_text, parse_listing, without_logins
from hermit.system.folders import remove_folder, walk_files
from hermit.system.git_calls import GitFailed, run_git

STASH = "refs/stash"
_NO_BRANCH = b"ref: refs/heads/hermit-no-branch\n"
_PER_WORKTREE = ("refs/bisect/", "refs/worktree/", "refs/rewritten/")
_REF_STORES = ("refs", "packed-refs", "reftable", "logs", "shallow")
# Every other folder of the repository, such as `info`, is linked into the copy.
_NOT_LINKED = (*_REF_STORES, "objects", "lfs", "hooks", "worktrees", "rr-cache", "lost-found")
# Of a worktree's git folder: what is never copied, and what is copied only into the sandbox.
_NOT_COPIED = re.compile(r"hermit[-.].*|commondir|modules|.*\.lock")
_NOT_COPIED_BACK = ("HEAD", "index", "gitdir", "config.worktree", "locked", *_REF_STORES)
_IN_THE_COPY = (
    # Or `git gc` would try to repack the repository's objects, and drop those that look unused.
    ("extensions.preciousObjects", "true"),
    # `git gc` would fail on these, which are read-only in the sandbox.
    ("gc.writeCommitGraph", "false"),
    ("gc.worktreePruneExpire", "never"),
    ("gc.reflogExpire", "never"),
    ("gc.reflogExpireUnreachable", "never"),
)


@record
class GitFolder:
    """Runs git on exactly this git folder, with no search for a repository above it."""

    path: Path

    def text(self, *arguments: str, data: str = "", env: Mapping[str, str] | None = None) -> str:
        env = {"GIT_DIR": str(self.path), "GIT_NO_REPLACE_OBJECTS": "1", **(env or {})}
        printed = run_git(self.path, *arguments, data=os.fsencode(data), env=env)
        return os.fsdecode(printed).removesuffix("\n")

    def answer(
        self, *arguments: str, data: str = "", env: Mapping[str, str] | None = None
    ) -> str | None:
        """Return what git prints, or None if it fails."""
        with suppress(GitFailed):
            return self.text(*arguments, data=data, env=env)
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
    settings = parse_listing(git.text("config", "--local", "--includes", "-z", "--list"))
    # These hold paths that start from the real config's folder.
    relative = ("include.", "includeif.", "core.worktree")
    return [each for each in settings if not each[0].startswith(relative)]


def settings_in(file: Path, git: GitFolder, pattern: str) -> list[Setting]:
    """Return the keys of a config file that match. Git only parses the file, and obeys none."""
    found = git.answer(
        "config", "--file", str(file), "--no-includes", "-z", "--get-regexp", pattern
    )
    return parse_listing(found or "")


def _write_config(folder: Path, settings: Iterable[Setting]) -> None:
    """Write a config without its logins, since workers can read it."""
    (folder / "config").write_bytes(config_text(without_logins(settings)))


def make_copy(copy: Path, worktree: Path, settings: Sequence[Setting]) -> None:
    """Make a common git folder at `copy`, with no refs yet, for the worktree of this git folder."""
    real = worktree.parent.parent
    copy.parent.mkdir(mode=0o700)
    for name in ("refs", "worktrees", "reftable" if (real / "reftable").is_dir() else "refs/heads"):
        (copy / name).mkdir(parents=True)
    (copy / "HEAD").write_bytes(_NO_BRANCH)
    for name in ("objects/info", "objects/pack"):
        (copy / name).mkdir(parents=True)
    # Git LFS finds the repository's files by this too.
    (copy / "objects/info/alternates").write_bytes(os.fsencode(f"{real / 'objects'}\n"))
    _write_config(copy, [*settings, *_IN_THE_COPY])
    if (real / "shallow").exists():
        shutil.copyfile(real / "shallow", copy / "shallow")
    _link_each(copy, (each for each in real.iterdir() if each.is_dir()), but=_NOT_LINKED)
    # So that git still refuses a branch that is checked out elsewhere.
    _link_each(copy / "worktrees", (real / "worktrees").iterdir(), but=[worktree.name])
    _copy_worktree_folder(copy / "worktrees" / worktree.name, worktree)
    if real.name == ".git":  # a hook may look for the checkout's files from its own place
        _link_each(copy.parent, real.parent.iterdir(), but=[".git"])
    _copy_hooks(copy / "hooks", real / "hooks")


def _copy_worktree_folder(copy: Path, real: Path) -> None:
    """Copy a worktree's HEAD, index and unfinished operations. Its submodules' data is linked."""
    copy.mkdir()
    for entry in real.iterdir():
        if not _NOT_COPIED.fullmatch(entry.name):
            _copy_entry(entry, copy)
    (copy / "commondir").write_text("../..\n", encoding="ascii")
    (copy / "gitdir").write_bytes(os.fsencode(f"{link_of(real)}\n"))
    (real / "modules").mkdir(exist_ok=True)
    (copy / "modules").symlink_to(real / "modules")


def link_of(worktree: Path) -> Path:
    """Return where the `.git` link is that belongs to a worktree's git folder."""
    named = os.fsdecode((worktree / "gitdir").read_bytes()).removesuffix("\n")
    return Path(os.path.normpath(worktree / named))


def copy_state_back(copy: Path, real: Path) -> None:
    """Give a worktree's git folder the copy's plain state, such as that of an unfinished rebase."""

    def state_in(folder: Path) -> list[Path]:
        copied = (each for each in folder.iterdir() if not _NOT_COPIED.fullmatch(each.name))
        return [each for each in copied if each.name not in _NOT_COPIED_BACK]

    for entry in state_in(real):
        if entry.is_dir():
            remove_folder(entry)
        elif not entry.name.startswith("sharedindex."):  # the real index may still need it
            entry.unlink()
    for entry in state_in(copy):
        if not (real / entry.name).exists():
            _copy_entry(entry, real)


def _copy_entry(entry: Path, folder: Path) -> None:
    """Copy a file or a folder with its times, which git needs to tell if an index is current."""
    if entry.is_dir():
        shutil.copytree(entry, folder / entry.name, symlinks=True)
    else:
        shutil.copy2(entry, folder, follow_symlinks=False)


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
    """Make a repository through which git can safely read the refs of the private copy.

    It is made at `reader`, and has the copy's refs but not its config or hooks.
    """
    reader.mkdir(mode=0o700, exist_ok=True)
    (reader / "HEAD").write_bytes(_NO_BRANCH)
    _write_config(reader, settings)
    # Relative, so that they still hold if the project is moved after a crash.
    targets = {name: os.path.relpath(copy / name, reader) for name in _REF_STORES}
    for name, target in (targets | {"objects": "../../../objects"}).items():
        with suppress(FileExistsError):
            (reader / name).symlink_to(target)


def head_reader(reader: Path, copy: Path) -> GitFolder:
    """Return a git folder through which the HEAD of the private copy can be safely read.

    It is made as a worktree of the repository `reader`. `copy` is the copied git folder.
    """
    folder = reader / "worktrees/own"
    remove_folder(folder)
    folder.mkdir(parents=True)
    (folder / "commondir").write_text("../..\n", encoding="ascii")
    (folder / "reftable").symlink_to(copy / "reftable")
    if (copy / "HEAD").is_file():
        shutil.copyfile(copy / "HEAD", folder / "HEAD")
    return GitFolder(path=folder)


def remove_special_files(top: Path) -> list[str]:
    """Remove each link, pipe and socket from git data that a program has had. Returns their paths.

    Git would follow a link to any file of the user's, and wait on a pipe for ever. A folder that
    is too deep to be searched is removed, and what cannot be read is made readable.
    """

    def unlock(path: os.DirEntry[str] | Path) -> bool:
        if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(path, 0o700)  # or it would hide what it holds
        return False

    if top.is_symlink():
        top.unlink()
        return [str(top)]
    if not top.is_dir():
        return []
    unlock(top)
    special = []
    for entry in walk_files(top, skip=unlock, unread=lambda path, _: remove_folder(path)):
        if not entry.is_file(follow_symlinks=False):
            special.append(entry.path)
            os.unlink(entry)
        elif not os.access(entry, os.R_OK):
            os.chmod(entry, 0o600)
    return special
