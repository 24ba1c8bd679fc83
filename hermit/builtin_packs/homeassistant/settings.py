"""The pack's `settings.yaml`."""

from collections.abc import Mapping
from dataclasses import dataclass

from hermit.pack_api import ListOf, MapOf, Word, key

FILE = "state/packs/homeassistant/settings.yaml"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of the `homeassistant` pack."""

    url: str | None = key(Word(), "Where Home Assistant answers.", None)
    protected: tuple[str, ...] = key(ListOf(Word()), "More that needs approval.", ())
    harmless: tuple[str, ...] = key(ListOf(Word()), "More that may be switched unasked.", ())
    made_of: Mapping[str, tuple[str, ...]] = key(
        MapOf(ListOf(Word())), "The entities that a helper works or follows.", {}
    )

    @property
    def parts(self) -> dict[str, list[str]]:
        """Return `made_of` normalised, by helper.

        An entry that is left empty is dropped. To declare that a helper has no parts, write
        `nothing`.
        """
        return {
            id.strip().lower(): [each for each in parts if each.lower() != "nothing"]
            for id, parts in self.made_of.items()
            if parts
        }
