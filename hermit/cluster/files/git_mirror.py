"""Keeps a checkout's commits, HEAD, index and unfinished merge the same on two machines.

None of git's own files travels back, so a node's config and hooks never reach the home.
"""

import json
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO

from hermit.cluster.wire import Message, message
from hermit.model.errors import Refusal
from hermit.projects.git.hooks import hooks_folder
from hermit.projects.git.nested_repositories import SUBMODULE_MODE
from hermit.projects.git.repo import Repo, listing
from hermit.supervisor.event_loop import CHUNK
from hermit.system.folders import walk_files
from hermit.system.git_calls import GitFailed, run_git

_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_INDEX_TRIES = 30


@dataclass
class GitState:
    """A snapshot of a checkout's git data, as one machine sends it to the other."""

    branch: str | None = None  # the ref that HEAD names
    head: str | None = None
    merging: list[str] = field(default_factory=list)  # the commits in MERGE_HEAD
    refs: dict[str, str] = field(default_factory=dict)
    index: list[str] = field(default_factory=list)  # as `ls-files --stage` has it

    @property
    def tips(self) -> set[str]:
        """Return every commit that this state names."""
        return {*self.refs.values(), *self.merging, *filter(None, [self.head])}


class _GitMirror:
    """What both ends share: sending a `GitState` with its objects, and receiving one."""

    def __init__(self, git: Repo) -> None:
        self._git = git
        self._synced = GitState()  # the last state that was sent or received
        self._shared: set[str] = set()  # commits that both ends have, with their ancestors
        self._pack: IO[bytes] | None = None

    def _path(self, name: str) -> Path:
        return Path(self._git.text("rev-parse", "--path-format=absolute", "--git-path", name))

    def _text(self, name: str) -> str:
        path = self._path(name)
        return os.fsdecode(path.read_bytes()) if path.is_file() else ""

    def _refs(self, *chosen: str) -> dict[str, str]:
        lines = self._git.text("for-each-ref", "--format=%(refname) %(objectname)", *chosen)
        return dict(line.split(" ") for line in lines.split("\n") if line)

    def _state(self, refs: dict[str, str]) -> GitState:
        return GitState(
            branch=self._git.answer("symbolic-ref", "-q", "HEAD"),
            head=self._git.commit("HEAD"),
            merging=self._text("MERGE_HEAD").split(),
            refs=refs,
            index=self._git.names("ls-files", "-z", "--stage"),
        )

    def _messages(self, state: GitState, **more: object) -> Iterator[Message]:
        """Yield the objects that the other end lacks and then the state, if it has changed."""
        if state == self._synced:
            return
        wanted = [*(state.tips - self._shared), *self._staged(state)]
        if wanted:
            orders = "".join(f"{each}\n" for each in (*wanted, *(f"^{id}" for id in self._shared)))
            with tempfile.TemporaryFile() as pack:
                packing = ("pack-objects", "--revs", "--stdout", "--quiet")
                run_git(self._git.top, *packing, data=orders.encode(), sink=pack)
                pack.seek(0)
                while data := pack.read(CHUNK):
                    yield message("git", data, step="pack")
        yield message("git", json.dumps(asdict(state)).encode(), step="state", **more)
        self._mark_synced(state)

    def _mark_synced(self, state: GitState) -> None:
        self._synced = state
        self._shared |= state.tips

    def _staged(self, state: GitState) -> set[str]:
        """Return the ids of the blobs that are in the index but not in HEAD's commit."""
        committed = self._git.names("ls-tree", "-r", "-z", state.head) if state.head else []
        staged = {each.split()[1] for each in state.index if not each.startswith(SUBMODULE_MODE)}
        return staged - {each.split()[2] for each in committed}

    def receive(self, received: Message) -> None:
        """Receive one message from the other end: part of a pack, or the state to apply."""
        if received.fields["step"] == "pack":
            self._pack = self._pack or tempfile.TemporaryFile()  # noqa: SIM115
            self._pack.write(received.body)
            return
        state = GitState(**json.loads(received.body))
        if not all(map(_ID.fullmatch, state.tips)):
            raise Refusal("what came is not a commit's id")
        self._apply(state, received)
        self._mark_synced(state)

    def _apply(self, state: GitState, received: Message) -> None:
        raise NotImplementedError

    def _unpack(self, *command: str) -> None:
        if self._pack:
            with self._pack as pack:
                self._pack = None
                pack.seek(0)
                run_git(self._git.top, *command, source=pack)

    def _write(self, name: str, text: str) -> None:
        path = self._path(name)
        path.unlink(missing_ok=True)
        if text:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(os.fsencode(text))

    def _apply_index(self, state: GitState) -> None:
        """Apply the other end's unfinished merge and index.

        Only the entries that changed are written, so what the user has staged meanwhile stays.
        """
        if state.merging != self._synced.merging:
            self._write("MERGE_HEAD", "".join(f"{each}\n" for each in state.merging))
            self._write("MERGE_MSG", "Merge\n" if state.merging else "")
        differing = set(state.index) ^ set(self._synced.index)
        names = {each.partition("\t")[2]: each.split()[1] for each in differing}
        orders = [f"0 {id} 0\t{name}" for name, id in names.items()]
        orders += (each for each in state.index if each.partition("\t")[2] in names)
        for tries_left in reversed(range(_INDEX_TRIES if orders else 0)):
            try:
                self._git.run("update-index", "-z", "--index-info", data=listing(orders))
            except GitFailed:  # a home in the same repository locks the index as it commits
                if not tries_left:
                    raise
                time.sleep(0.1)
            else:
                return


class HomeGitMirror(_GitMirror):
    """The home's end of the git mirror.

    A node can move only the branch that it was given. Any other ref that it changed is saved under
    the prefix `aside`. `others` names the further branches that the node gets.
    """

    def __init__(self, git: Repo, others: Sequence[str], aside: str) -> None:
        super().__init__(git)
        self._others, self._aside = others, aside
        self._own: str | None = None
        self.remarks: list[str] = []

    def changes(self) -> Iterator[Message]:
        """Return the messages that bring the node's repository up to date."""
        git = self._git
        self._own = git.answer("symbolic-ref", "-q", "HEAD") or self._own
        named = (git.answer("rev-parse", "--symbolic-full-name", each) for each in self._others)
        wanted = [name for name in (self._own, *named) if name and name.startswith("refs/")]
        refs = self._refs(*wanted) if wanted else {}
        refs |= self._refs("--merged=HEAD", "refs/tags") if git.commit("HEAD") else {}
        return self._messages(
            self._state(refs),
            format=git.text("rev-parse", "--show-object-format"),
            files={name: self._text(name) for name in ("shallow", "info/exclude")},
            hooks=self._hook_scripts(),
            config={name: git.answer("config", name) for name in ("user.name", "user.email")},
        )

    def _hook_scripts(self) -> dict[str, str]:
        """Return the scripts in the hooks folder, by name, unless the work tree has them."""
        folder = hooks_folder(self._git)
        files = walk_files(folder) if folder.is_absolute() else ()
        return {
            os.path.relpath(file, folder): os.fsdecode(Path(file).read_bytes())
            for file in files
            if file.is_file() and os.access(file, os.X_OK) and not file.name.endswith(".sample")
        }

    def _apply(self, state: GitState, received: Message) -> None:
        self._unpack("unpack-objects", "-q", "--strict")
        is_in_sync = self._git.commit("HEAD") == self._synced.head
        is_in_sync &= self._git.answer("symbolic-ref", "-q", "HEAD") == self._synced.branch
        for ref, tip in state.refs.items():
            before = self._synced.refs.get(ref, "")
            if tip == before:
                continue
            if ref == self._own and is_in_sync and self._moved(ref, tip, before):
                continue
            is_in_sync &= ref != self._own
            self._set_aside(ref.removeprefix("refs/"), tip)
        if is_in_sync:
            self._apply_head(state)
            self._apply_index(state)
        elif state.head and state.head not in (*state.refs.values(), self._synced.head):
            self._set_aside("HEAD", state.head)

    def _moved(self, ref: str, tip: str, before: str) -> bool:
        return self._git.answer("update-ref", "-m", "hermit: from a node", ref, tip, before) == ""

    def _set_aside(self, name: str, tip: str) -> None:
        self._git.run("update-ref", f"{self._aside}/{name}", tip)
        self.remarks.append(f"its {name} is kept as {self._aside}/{name}")

    def _apply_head(self, state: GitState) -> None:
        if self._own and state.branch == self._own:
            self._git.run("symbolic-ref", "HEAD", self._own)
        elif state.head:
            self._git.run("update-ref", "--no-deref", "HEAD", state.head)
        if state.branch and state.branch != self._own:
            branch = state.branch.removeprefix("refs/heads/")
            self.remarks.append(f"it ended on the branch {branch}, so HEAD was detached there")
            state.branch = None  # record the state as it is on this machine


class NodeGitMirror(_GitMirror):
    """The node's end of the git mirror, which creates its repository from the first state."""

    def changes(self) -> Iterator[Message]:
        """Return the messages that send the node's commits, refs and index to the home."""
        return self._messages(self._state(self._all_refs()))

    def _all_refs(self) -> dict[str, str]:
        """Return every branch, tag, note and stash, to send to the home.

        The node's copy is removed afterwards, so whatever is left out here is lost.
        """
        stashes = self._git.text("stash", "list", "--format=%H").split()
        oldest_first = {f"refs/stashes/{n}": id for n, id in enumerate(reversed(stashes), 1)}
        return self._refs("refs/heads", "refs/tags", "refs/notes") | oldest_first

    def _apply(self, state: GitState, received: Message) -> None:
        git = self._git
        if not (git.top / ".git").exists():
            git.run("init", "--quiet", f"--object-format={received.fields['format']}")
            for name, value in received.fields["config"].items():
                if value:
                    git.run("config", name, value)
            for name, text in received.fields["files"].items():
                self._write(name, text)
            for name, text in received.fields["hooks"].items():
                script = git.top / ".git/hooks" / name
                script.parent.mkdir(parents=True, exist_ok=True)
                script.write_bytes(os.fsencode(text))
                script.chmod(0o755)
        self._unpack("index-pack", "--stdin")
        orders = "".join(f"update {ref} {tip}\n" for ref, tip in state.refs.items())
        git.run("update-ref", "--no-deref", "--stdin", data=os.fsencode(orders))
        if state.branch:
            git.run("symbolic-ref", "HEAD", state.branch)
        elif state.head:
            git.run("update-ref", "--no-deref", "HEAD", state.head)
        self._apply_index(state)
        git.answer("update-index", "-q", "--unmerged", "--refresh")
        state.refs = self._all_refs()  # as `changes` lists them
