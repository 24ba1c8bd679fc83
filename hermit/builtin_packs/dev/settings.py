"""The pack's settings.yaml."""

from dataclasses import dataclass

from hermit.pack_api import Flag, Word, key


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of the `dev` pack."""

    remote: str = key(Word(), "The project's remote that branches are pushed to.", "origin")
    repository: str | None = key(Word(), "Where pull requests go: HOST/OWNER/NAME.", None)
    draft: bool = key(Flag(), "Open them as drafts.", False)
