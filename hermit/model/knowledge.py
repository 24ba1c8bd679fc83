"""What the home remembers."""

from dataclasses import dataclass

from hermit.model.forms import Flag, key


@dataclass(frozen=True, kw_only=True)
class KnowledgeSettings:
    """What the home remembers."""

    channel_log: bool = key(Flag(), "Keep chat text, outside git, for recall.", True)
