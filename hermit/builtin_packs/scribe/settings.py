"""The pack's settings.yaml."""

import re
from dataclasses import dataclass

from hermit.pack_api import Pack, Refusal, Word, key


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of the `scribe` pack."""

    repository: str = key(Word(), "Where proposals are filed: OWNER/NAME.", "")
    bot: str = key(Word(), "The account that files them.", "")
    address: str = key(Word(), "GitHub's API.", "https://api.github.com")


def read_settings(pack: Pack) -> Settings:
    """Return the pack's settings, or raise `Refusal` if `repository` or `bot` is not set."""
    settings = pack.settings(Settings)
    if not re.fullmatch(r"\w[\w-]*/[\w.-]+", settings.repository):
        raise Refusal("set `repository: OWNER/NAME` in state/packs/scribe/settings.yaml")
    if not settings.bot:
        raise Refusal("set `bot` to the bot's login in state/packs/scribe/settings.yaml")
    return settings
