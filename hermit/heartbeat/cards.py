"""Builds the cards in which the heartbeat asks an agent to check or to suggest work."""

from collections.abc import Mapping, Sequence

from hermit.dispatch.answers import suggestions_left
from hermit.model.board import Board
from hermit.model.cards.card import SCRATCH, Card
from hermit.model.cards.events import FINISHED
from hermit.model.schedules.checklist import ChecklistItem, items_in
from hermit.model.sessions.answers import AnswerType
from hermit.model.settings.heartbeat import OpenAlert
from hermit.model.text import head, one_line, quoted
from hermit.workers.invocation import cheap_model_of

_MOST_LISTED = 60
_LONGEST_CHECKLIST = 8_000
_CHECK = """\
Go through the checklist below, and look for yourself at whatever it asks about. Only look: change
nothing, and create no card. Your answer lists everything that needs the operator now, and is empty
if nothing does. Leave out questions that wait for an answer and cards that are slow, since code
reports those. If the sandbox refuses what a line needs, that is no outage: `block`, and ask for
that access. If you cannot check a line for another reason, say so in an alert."""
_OPEN = """\
These alerts are open. Check each again now, whichever line it came from. If it still holds, give it
again by its name, which does not disturb the operator. One that you leave out is reported as
cleared."""
_DISCOVER = """\
The board is idle. Against the operator's priorities above, suggest at most {room} things that are
worth doing next and are not on the board. Only look: change nothing, and create no card. To suggest
nothing is better than to suggest filler."""


def check_card(
    board: Board,
    checklist: str,
    due: Sequence[ChecklistItem],
    open_alerts: Mapping[str, OpenAlert],
) -> Card:
    """Return the card that asks an agent to check the lines that are due, and the open alerts."""
    parts = [_CHECK, "The checklist:", head(checklist, _LONGEST_CHECKLIST)]
    if len(due) < len(items_in(checklist)):
        lines = head("\n".join(f"- {each.text}" for each in due), _LONGEST_CHECKLIST)
        only = f"Only these lines are due now, so skip the others:\n{lines}"
        parts.append(only if due else "No line is due now. Check only the open alerts.")
    if open_alerts:
        listed = "\n".join(f"{name}: {alert.text}" for name, alert in open_alerts.items())
        parts.append(f"{_OPEN}\n{quoted(listed)}")
    return _card(board, "Heartbeat", parts, AnswerType.ALERTS)


def discovery_card(board: Board) -> Card:
    """Return the card that asks an agent to suggest work for an idle board."""
    task = _DISCOVER.format(room=suggestions_left(board))
    return _card(board, "Discover what is worth doing", [task], AnswerType.SUGGESTIONS)


def _card(board: Board, title: str, parts: list[str], shape: AnswerType) -> Card:
    settings = board.config.heartbeat
    name = settings.profile or board.config.default_profile
    profile = board.profiles.get(name)
    where = [f"The project {name} is in {each.path}." for name, each in board.projects.items()]
    return Card(
        title=title,
        body="\n\n".join([*parts, *where, _board_text(board)]) + "\n",
        assignee=name,
        model=settings.model or cheap_model_of(profile),
        workspace=SCRATCH,
        priority=-1,
        delivers=shape,
        failure_limit=1,
        max_runtime=900.0,
        max_cost_usd=min(1.0, board.config.max_cost_usd),
    )


def _board_text(board: Board) -> str:
    open_cards = [each for each in board.cards.values() if each.status not in FINISHED]
    cards = sorted(open_cards, key=lambda each: each.rank)
    rows = [f"{each.status}/{each.id}: {one_line(each.card.title, 80)}" for each in cards]
    rows[_MOST_LISTED:] = [f"and {len(rows) - _MOST_LISTED:,} more"] * (len(rows) > _MOST_LISTED)
    listed = "The open cards:\n" + quoted("\n".join(rows)) if rows else "No card is open."
    return f"{listed}\n\nThe `board` tool's `search` finds cards that are done."
