"""Why an answer in a chat must wait, and what to send about it."""

from hermit.channels.chat import phone_views
from hermit.model.cards.card import Entry
from hermit.model.cards.events import QUEUED
from hermit.model.rules.waiting import WaitReason
from hermit.model.rules.why import NOTHING, Why
from hermit.store.scan.home_state import HomeState
from hermit.views.overview import Overview

_NO_WAIT = (
    "ready",
    "running",
    "collecting",
    "no_watcher",
    WaitReason.STOPPING,
    WaitReason.SETTLING,
)


def is_open(turn: Entry) -> bool:
    return turn.status in QUEUED or turn.is_asking


def delay_of(state: HomeState, turn: Entry) -> Why | None:
    """None while it is on its way."""
    overview = Overview(state)
    why = overview.why(turn.id)
    if turn.is_asking:
        # A turn may ask more than once.
        code = f"{why.code}-{len(turn.card.sessions)}"
        step = f"send: answer {turn.id} allow, or answer {turn.id} deny, or new"
        return Why(code, why.cause, step)
    if why.code == WaitReason.PAUSED:
        return next(iter(phone_views.pauses(overview)), why)
    return None if why.code in _NO_WAIT else why


def must_wait(delay: Why) -> str:
    step = "" if delay.fix == NOTHING else f"\n→ {delay.fix}"
    return f"The answer must wait: {delay.cause}{step}"
