"""A watch: something outside the board whose changes become notices or cards."""

from dataclasses import dataclass

from hermit.model.template import Template


@dataclass(frozen=True, kw_only=True)
class Watch(Template):
    """What to watch, and the fields of the cards that it makes. Its file name is its name."""
