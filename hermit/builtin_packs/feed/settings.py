"""What `settings.yaml` holds."""

from dataclasses import dataclass

from hermit.pack_api import Text, Whole, key


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of the `feed` pack."""

    interests: str = key(Text(), "What items are scored against.", "Anything substantial.")
    least_score: int = key(Whole(), "The least that a brief lists.", 6, minimum=0, maximum=10)
    items_per_brief: int = key(Whole(), "The most in one brief.", 40, minimum=1, maximum=80)
    first_items: int = key(Whole(), "Taken from a new source.", 3, minimum=0)
