"""A watch: something outside the board whose changes become notices or cards."""

from hermit.model.cards.card import Card
from hermit.model.cards.template import Template
from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import Duration, Integer, key, keys_of, to_json
from hermit.model.fields.records import record
from hermit.model.fields.time_format import HOUR
from hermit.model.schedules.watch_source import WatchOutput, WatchSource

# They head a notice, and say where and with which variables the command runs.
_ALSO_FOR_NOTICES = ("title", "workspace", "assignee")


@record
class Watch(Template, WatchSource):
    """What to watch, and the fields of the cards that it makes. Its file name is its name."""

    debounce: float = key(Duration(), "Changes are told together after this much quiet.", 5.0)
    dedupe: float = key(Duration(), "A stream's line is not told again for this long.", HOUR)
    max_per_hour: int = key(
        Integer(), "How many notices or cards. More changes wait.", 6, minimum=1, maximum=3600
    )

    def check(self) -> None:
        if fault := self.fault():
            raise Unreadable(fault[1], self.lines.get(fault[0], 1))
        for name in to_json(self) if self.makes is WatchOutput.NOTICE else ():
            if name in keys_of(Card) and name not in _ALSO_FOR_NOTICES:
                message = f"`{name}` is for a card, and this makes a notice; add `makes: card`"
                raise Unreadable(message, self.lines[name])
