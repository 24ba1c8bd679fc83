"""The watch: a file that turns changes in a command's output or a path into notices or cards."""

from hermit.model.cards.card import Card
from hermit.model.cards.template import Template
from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import Duration, Integer, key, keys_of, to_json
from hermit.model.fields.records import record
from hermit.model.fields.time_format import HOUR
from hermit.model.schedules.watch_source import WatchOutput, WatchSource

# The card keys that a watch with notices may also set: the notice's heading, and the directory
# and variables with which the command runs.
_ALSO_FOR_NOTICES = ("title", "workspace", "assignee")


@record
class Watch(Template, WatchSource):
    """What to watch, and the fields of the cards that it makes. Its file name is its name."""

    debounce: float = key(
        Duration(), "Changes are reported together, once there has been none for this long.", 5.0
    )
    dedupe: float = key(
        Duration(), "A line that a `stream` repeats is not reported again for this long.", HOUR
    )
    max_per_hour: int = key(
        Integer(),
        "The most notices or cards in an hour. Further changes wait.",
        6,
        minimum=1,
        maximum=3600,
    )

    @property
    def makes_cards(self) -> bool:
        """Return whether a change becomes a card or a run of a flow, and not a notice."""
        return self.makes is WatchOutput.CARD or self.flow is not None

    def check(self) -> None:
        """Raise `Unreadable` if the source is invalid, or a card's key is set for a notice."""
        Template.check(self)
        if fault := self.fault():
            raise Unreadable(fault[1], self.lines.get(fault[0], 1))
        if self.flow and self.makes is WatchOutput.NOTICE and "makes" in self.lines:
            raise Unreadable("with `flow` it makes no notice; remove `makes`", self.lines["makes"])
        for name in () if self.makes_cards else to_json(self):
            if name in keys_of(Card) and name not in _ALSO_FOR_NOTICES:
                message = f"`{name}` is for a card, and this makes a notice; add `makes: card`"
                raise Unreadable(message, self.lines[name])
