"""A watch: something outside the board whose changes become notices or cards."""

from hermit.model.card import Card
from hermit.model.errors import Unreadable
from hermit.model.forms import Duration, Whole, key, keys_of, to_json
from hermit.model.records import record
from hermit.model.spelling import HOUR
from hermit.model.template import Template
from hermit.model.watched import Makes, Watched

# They head a notice, and say where and with which variables the command runs.
_ALSO_FOR_NOTICES = ("title", "workspace", "assignee")


@record
class Watch(Template, Watched):
    """What to watch, and the fields of the cards that it makes. Its file name is its name."""

    debounce: float = key(Duration(), "Changes are told together after this much quiet.", 5.0)
    dedupe: float = key(Duration(), "A stream's line is not told again for this long.", HOUR)
    max_per_hour: int = key(
        Whole(), "How many notices or cards. More changes wait.", 6, minimum=1, maximum=3600
    )

    def check(self) -> None:
        if fault := self.fault():
            raise Unreadable(fault[1], self.lines.get(fault[0], 1))
        for name in to_json(self) if self.makes is Makes.NOTICE else ():
            if name in keys_of(Card) and name not in _ALSO_FOR_NOTICES:
                message = f"`{name}` is for a card, and this makes a notice; add `makes: card`"
                raise Unreadable(message, self.lines[name])
