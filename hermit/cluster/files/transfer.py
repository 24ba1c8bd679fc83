"""Sends a session's files from the home to a node, and receives what comes back."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from hermit.cluster.files import exclusions, safe_paths
from hermit.cluster.files.git_mirror import HomeGitMirror
from hermit.cluster.files.mirror import Mirror
from hermit.cluster.wire import Message
from hermit.model.fields.field_types import Json
from hermit.model.sessions.launch import Launch
from hermit.projects.git.repo import Repo

_TRANSCRIPTS = "transcripts"
_SECRETS = "secrets.env"
# A card's artifacts folder, as it is named in a brief, a tool's reply or a note of an attachment.
_ARTIFACTS = r"/(state/artifacts/(?!\.\.?/)[^/\\\n\0]+)/"


class Transfer:
    """The home's end of a session's mirrors: the workspace, its git, and parts of the home.

    `top` is the workspace, or the top of its worktree.
    """

    def __init__(self, launch: Launch, top: Path) -> None:
        assert launch.remote
        self._launch, self._orders, self._top = launch, launch.remote, top
        self._home = Mirror("home", Path(self._orders.home))
        self._carried = set(self._orders.carried)
        protected = self._inside(self._orders.walls.protected)
        self._work = Mirror(
            "work", top, protected if self._orders.is_scratch else [".git", *protected]
        )
        self._git: HomeGitMirror | None = None
        if not self._orders.is_scratch and (top / ".git").exists():
            tree = launch.worktree
            others = [tree.base, *(each.ref for each in tree.parents)] if tree else []
            # The session's bare id may become a ref, and could not be a folder of refs too.
            aside = f"refs/hermit/aside/{launch.session.id}-node"
            self._git = HomeGitMirror(Repo(top), others, aside)
        self._folder = Path(launch.brief).with_name(_TRANSCRIPTS)
        self.transcripts: list[str] = []

    @property
    def description(self) -> Json:
        """Return what the node must know to set up its end of the mirrors."""
        return {"top": str(self._top), "has_git": self._git is not None}

    def _inside(self, paths: tuple[str, ...]) -> list[str]:
        """Return those of `paths` that lie inside the workspace, relative to its top."""
        top, real = self._top.resolve(), (Path(each).resolve() for each in paths)
        return [str(path.relative_to(top)) for path in real if top in path.parents]

    def outgoing(self, brief: str) -> Iterator[Message]:
        """Yield the messages that bring the node's files up to date before a program starts."""
        if self._git:
            yield from self._git.changes()
        is_worktree = self._launch.worktree is not None
        usual = exclusions.excluded(self._top, has_git=bool(self._git), is_worktree=is_worktree)
        private = self._inside((self._launch.private, str(Path(self._launch.brief).parents[2])))
        state = self._inside((f"{self._orders.home}/state",))

        def is_excluded(name: str) -> bool:
            folder, last = os.path.split(name)
            return usual(name) or name in private or (folder in state and _SECRETS in last)

        yield from self._work.changes(is_excluded)
        self._carried |= self._named_in(brief)
        yield from self._home.changes(lambda name: False, sorted(self._carried))

    def named_in(self, reply: str) -> Iterator[Message]:
        """Yield messages with the artifacts that a tool's reply names, for the worker to read."""
        if named := self._named_in(reply):
            yield from self._home.changes(lambda name: False, sorted(named))

    def _named_in(self, text: str) -> set[str]:
        return set(re.findall(re.escape(self._orders.home) + _ARTIFACTS, text))

    def initial_files(self) -> Iterator[Message]:
        """Yield the messages that a node needs once: the skills, and transcripts to resume.

        The transcripts are sent because the earlier session may have run on another node.
        """
        if self._orders.skills:
            yield from Mirror("skills", Path(self._orders.skills)).changes(lambda name: False)
        if self._orders.conversation:
            earlier = Path(self._orders.conversation, _TRANSCRIPTS)
            if earlier.is_dir():
                yield from Mirror("conversation", earlier).changes(lambda name: False)

    def receive(self, received: Message) -> None:
        """Apply a message from the node to the workspace, its git or the transcripts."""
        if received.kind == "work":
            self._work.receive(received)
        elif received.kind == "git" and self._git:
            self._git.receive(received)
        elif received.kind == "transcript":
            self._folder.mkdir(exist_ok=True)
            name = received.fields["name"]
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
            with open(safe_paths.open_inside(self._folder, name, flags), "ab") as file:
                file.write(received.body)
            if (path := str(self._folder / name)) not in self.transcripts:
                self.transcripts.append(path)

    def take_remarks(self) -> list[str]:
        remarks = self._work.take_remarks() + self._home.take_remarks()
        return remarks + (self._git.remarks if self._git else [])
