"""The pack's settings.yaml."""

from dataclasses import dataclass

from hermit.pack_api import Duration, Word, key


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of the `forge` pack."""

    organization: str = key(Word(), "The organization's slug.", "")
    follow: float = key(Duration(), "How long a deploy is followed.", 180.0)
    address: str = key(Word(), "Forge's API.", "https://forge.laravel.com/api")
