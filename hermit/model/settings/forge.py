"""The settings that say which forge has a project's issues and pull requests."""

from enum import StrEnum, auto

from hermit.model.fields.field_types import Choice, Duration, Flag, Nested, Text, Word, key
from hermit.model.fields.records import record
from hermit.model.settings.channels import Url


class ForgeKind(StrEnum):
    """The kinds of forge. Forgejo has Gitea's API."""

    GITHUB = auto()
    GITEA = auto()
    FORGEJO = auto()


class MergeMethod(StrEnum):
    """How a forge adds a pull request to its base."""

    MERGE = auto()
    SQUASH = auto()
    REBASE = auto()


@record
class ForgeSettings:
    """How Hermit reaches a project's forge. What is not given is read from the git remotes."""

    kind: ForgeKind | None = key(Choice(ForgeKind), "Default: told by the remote's host.", None)
    address: str | None = key(Url(), "Its web address. Default: the remote's host.", None)
    repository: str | None = key(Word(), "OWNER/NAME. Default: the remote's.", None)
    remote: str | None = key(
        Word(), "The remote that has the base. Default: `upstream`, else `origin`.", None
    )
    push_to: str | None = key(
        Word(), "The remote for cards' branches, such as a fork. Default: `origin`.", None
    )
    token: str | None = key(
        Word(), "The variable that holds the token. Default: GITHUB_TOKEN or GITEA_TOKEN.", None
    )
    every: float = key(Duration(), "How often the forge is asked for news.", 60.0, minimum=1)
    max_pending: float = key(
        Duration(), "How long a check may stay pending before you are told.", 7200.0, minimum=1
    )
    draft: bool = key(Flag(), "Open pull requests as drafts.", False)
    merge: bool = key(Flag(), "Merge a pull request once it is approved and green.", False)
    merge_method: MergeMethod | None = key(
        Choice(MergeMethod), "How it is merged. Default: a way that the repository allows.", None
    )


@record
class ProjectForge:
    """All that it takes to find one project's forge, without reading the config."""

    project: str = key(Word(), "The project's name.")
    path: str = key(Text(), "The project's folder.")
    settings: ForgeSettings = key(Nested(ForgeSettings), "The project's `forge`.", ForgeSettings())
