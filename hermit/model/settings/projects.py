"""The config's `projects`: the repositories that cards work on."""

import posixpath
import re
from dataclasses import field

from hermit.model.cards.template import Template
from hermit.model.cards.workspace_settings import WorkspaceSettings
from hermit.model.errors import Unreadable, did_you_mean
from hermit.model.fields.field_types import Flag, ListOf, Nested, Text, Word, key
from hermit.model.fields.records import record
from hermit.model.settings.forge import ForgeSettings, ProjectForge

_NAME = re.compile(r"\w[\w-]{0,59}")


@record
class IssueSettings(Template):
    """Which issues become cards. The keys of a card that it has are given to each of them."""

    label: str = key(Word(), "An open issue with this label becomes a card.", "hermit")
    ask: bool = key(Flag(), "Put a worker's question on the issue.", True)
    command: str | None = key(
        Text(), "For another tracker: a command that prints the open issues as JSON.", None
    )
    pass_env: tuple[str, ...] = key(
        ListOf(Word()), "Variables for that command, from state/secrets.env or the watcher.", ()
    )

    # The issue and its project decide these, and an issue has one card or one flow.
    title: str = ""
    project: str | None = None
    each: str | tuple[str, ...] | None = None
    max_items: int | None = None


@record
class ProjectSettings(WorkspaceSettings):
    """One entry of the config's `projects`."""

    path: str = key(Text(), "Its folder, in a git checkout.")
    description: str | None = key(Text(), "What it holds, for a planner to choose by.", None)
    forge: ForgeSettings = key(
        Nested(ForgeSettings), "Where its issues and pull requests are.", ForgeSettings()
    )
    issues: IssueSettings | None = key(
        Nested(IssueSettings),
        "Issues that become cards. It also takes a card's keys.",
        None,
    )

    own: dict[str, str] = field(default_factory=dict)


@record
class Project:
    """A project as the board knows it, with its name and its absolute path."""

    name: str
    path: str
    settings: ProjectSettings
    is_listed: bool = True  # in `projects`, and not only as the path in the config's `project`

    @property
    def forge(self) -> ProjectForge:
        """Return what it takes to find the project's forge."""
        return ProjectForge(project=self.name, path=self.path, settings=self.settings.forge)


def is_name(typed: str) -> bool:
    """Return whether a text could be a project's name, and not only a path."""
    return _NAME.fullmatch(typed.strip()) is not None


def name_for(path: str) -> str:
    """Return the name that a project gets from its folder."""
    words = re.findall(r"\w[\w-]*", posixpath.basename(path).lower())
    return "-".join(words)[:60] or "project"


def check_names(default: str | None, names: list[str], lines: dict[str, int]) -> None:
    """Raise `Unreadable` unless each project has a name of its own, and the default is one."""
    known = [name.lower() for name in names]
    for name in known:
        if not is_name(name):
            fix = "use letters, digits, `-` and `_`"
            message = f"`projects`: {name[:80]!r} cannot be a project's name; {fix}"
            raise Unreadable(message, lines.get("projects", 1))
        if known.count(name) > 1:
            message = f"`projects`: `{name}` is given twice; keep one of them"
            raise Unreadable(message, lines.get("projects", 1))
    typed = (default or "").strip()
    if known and is_name(typed) and typed.lower() not in known:
        cause = f"`project`: {typed} is not in `projects`{did_you_mean(typed.lower(), known)}"
        raise Unreadable(f"{cause}; for a folder, write ./{typed}", lines.get("project", 1))
