"""What a card asks for and what it produced, as text for a brief, a notice or a view."""

from collections.abc import Iterable
from dataclasses import replace

from hermit.model.cards.card import DISTILLATION, HEARTBEAT, REFLECTION, Card, Entry
from hermit.model.cards.events import OPERATOR, EventType, Status
from hermit.model.secrets.screening import WARNING, Screened, screen
from hermit.model.text import quoted
from hermit.store.scan.home_state import HomeState


def card_text(entry: Entry, secrets: Iterable[str] = ()) -> str:
    """Return a card's text for a brief, with any text from outside screened.

    A card that a worker created is quoted, so that it cannot pass for the operator's words.
    """
    screened, created = _screened(entry, secrets), entry.tally.created
    text = f"{WARNING}\n\n{screened.text}" if screened.suspects else screened.text
    if created is None or not entry.is_by_worker:
        return text
    return f"A worker ({created.by}) created this card. What it asks:\n{quoted(text)}"


def screening_of(state: HomeState, entry: Entry) -> Screened:
    """Return the card's text after screening, with what the screening found in it."""
    return _screened(entry, state.secrets.values)


def _screened(entry: Entry, secrets: Iterable[str]) -> Screened:
    text, maker = _fields_text(entry.card), entry.source.partition(":")[0]
    if entry.issue:  # its title is the issue's, and so is not the operator's
        text = _fields_text(replace(entry.card, title=quoted(entry.card.title)))
    if maker not in (HEARTBEAT, REFLECTION, DISTILLATION, "routine", "watch", "issue"):
        return Screened(text, 0, ())
    # The output of a precheck or a watch is quoted, as is an issue. The rest
    # of such a card is the operator's.
    return screen(text, secrets, only_quoted=maker != HEARTBEAT)


def _fields_text(card: Card) -> str:
    parts = [card.title.strip(), (card.body or "").strip()]
    if card.goal:
        parts.append(f"It is done when: {card.goal}")
    if card.run:
        parts.append(f"Its command: {card.run}")
    if card.skills:
        parts.append(f"Use these skills: {', '.join(card.skills)}")
    if card.sources:
        parts.append(f"Its sources: {', '.join(card.sources)}")
    unsaid = {name: value for name, value in card.params.items() if value not in "\n".join(parts)}
    parts += (f"Its parameter {name}:\n{quoted(value)}" for name, value in unsaid.items())
    if card.own:
        parts.append("Its other keys:\n" + "\n".join(card.own.values()))
    return "\n\n".join(filter(None, parts))


def card_with_result(state: HomeState, entry: Entry) -> Entry:
    """Return the card whose result an up-to-date card was completed with, or else that card."""
    session = (
        state.ended_session(entry.tally.up_to_date_with) if entry.tally.up_to_date_with else None
    )
    state.cards.load([session.card] if session else [])
    return state.board.cards.get(session.card, entry) if session else entry


def result_of(state: HomeState, entry: Entry) -> tuple[str, tuple[str, ...]]:
    """Return a finished card's summary and the paths of its artifacts."""
    if entry.tally.up_to_date_with:
        success = state.ended_session(entry.tally.up_to_date_with)
        return (success.summary or "", success.artifacts) if success else ("", ())
    sessions = entry.card.work_sessions
    last = state.session(sessions[-1]) if sessions else None
    completions = (each for each in entry.card.log if each.to in (Status.DONE, Status.REVIEW))
    of_landings = (EventType.LANDED, EventType.CHECKED, EventType.NOT_LANDED)
    ends = [each for each in completions if each.event not in of_landings]
    by_hand = [each for each in ends[-1:] if each.by == OPERATOR]
    worked = not by_hand or by_hand[0].event is EventType.APPROVED
    parts = [last.summary if last and worked else None, *(each.text for each in by_hand)]
    summary = "\n\n".join(filter(None, parts))
    return summary, last.artifacts if last else ()


def is_reported(state: HomeState, entry: Entry) -> bool:
    """Return whether a routine sends this card's summary to the operator.

    Of a flow's steps, only the last ones speak for the run.
    """
    names = [each.removeprefix("routine:") for each in entry.sources if each.startswith("routine:")]
    routines = (state.routines[name].record for name in names if name in state.routines)
    if not any(routine and routine.notify for routine in routines):
        return False
    cards = state.board.cards.values()
    return not (entry.flow_run and any(entry.id in each.card.parents for each in cards))
