"""Finds new activities, and tracks each until its analysis has been filed."""

from datetime import date

from hermit.pack_api import Pack, Refusal

from .activity import StravaActivity
from .figures import details, headline, week_lines
from .memory import recall, remember
from .strava import Missing, Strava
from .training_load import first_monday, weeks_of

_MOST_IN_A_CARD, _LONGEST_TEXT = 4, 4000  # four fit in what is kept of a precheck's output


def hand_out(pack: Pack, strava: Strava, today: date) -> list[str]:
    """Return the text about new activities for an agent to analyse, or nothing if none is new.

    With `use_model` off, each activity's figures are sent to the operator instead.
    """
    settings, recent = strava.settings, strava.since(first_monday(today))
    _queue_new(pack, recent)
    lines = []
    for id in recall(pack).waiting[:_MOST_IN_A_CARD]:
        try:
            activity = strava.activity(id)
        except Missing:
            _dequeue(pack, id)
            continue
        if settings.use_model:
            remember(pack, in_hand=recall(pack).in_hand | {str(id): headline(activity, settings)})
            lines += details(activity, settings)
        else:
            pack.notify("\n".join(details(activity, settings)), f"activity {id}")
            _dequeue(pack, id)
    if not lines:
        return []
    goals = [f"The operator's goals: {settings.goals.strip()[:1000]}"] if settings.goals else []
    return [*lines, *week_lines(weeks_of(recent, today, settings), settings.units), *goals]


def file_analysis(pack: Pack, id: int, text: str) -> str:
    """Save an activity's analysis as a raw note, send it, and return what was done."""
    heading = recall(pack).in_hand.get(str(id))
    if heading is None:
        raise Refusal(f"activity {id} waits for no analysis; it is filed already, or is not new")
    if not 0 < len(text.strip()) <= _LONGEST_TEXT:
        raise Refusal(f"--text must have from 1 to {_LONGEST_TEXT:,} characters")
    whole = f"{heading}\n\n{text.strip()}"
    path = pack.write_note(f"Activity {id}", whole, "fitness")
    pack.notify(whole, f"activity {id}")
    _dequeue(pack, id)
    return f"Sent, and kept as {path}."


def _queue_new(pack: Pack, recent: list[StravaActivity]) -> None:
    """Queue the activities that are new. On the first run, only the latest counts as new.

    They are compared by id and not by date, since a sports watch may upload days late.
    """
    memory, ids = recall(pack), [each.id for each in recent]
    known = ids[:-1] if memory.known is None else memory.known
    new = [each for each in ids if each not in known]
    if new or memory.known is None:
        remember(pack, known=[*known, *new], waiting=[*memory.waiting, *new])


def _dequeue(pack: Pack, id: int) -> None:
    memory = recall(pack)
    in_hand = {name: text for name, text in memory.in_hand.items() if name != str(id)}
    remember(pack, waiting=[each for each in memory.waiting if each != id], in_hand=in_hand)
