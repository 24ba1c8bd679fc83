"""Draws the transition table, for docs/work/sessions.md."""

from collections import defaultdict

from hermit.model.cards.events import FAILURES, WAITING, EventType, Status
from hermit.model.cards.transitions import BY_HERMIT


def _state(status):
    return "waiting" if status in WAITING else str(status)


def diagram():
    arrows = defaultdict(dict)
    for kind, (sources, targets) in BY_HERMIT.items():
        if kind in (EventType.FILED, EventType.REWOUND):
            continue  # within `waiting`, and from everywhere: the text beside the diagram has them
        # A card that is in running/ with no session is only waiting.
        queued = sources >= WAITING
        starts = {"waiting"} if queued else {_state(status) for status in sources}
        for start in starts:
            for end in {_state(status) for status in targets}:
                arrows[start, end]["a failure" if kind in FAILURES else str(kind)] = None
    order = [_state(status) for status in Status]
    pairs = sorted(arrows, key=lambda pair: (order.index(pair[0]), order.index(pair[1])))
    lines = [f"    {start} --> {end}: {', '.join(arrows[start, end])}" for start, end in pairs]
    return "\n".join(["```mermaid", "stateDiagram-v2", *lines, "```"])
