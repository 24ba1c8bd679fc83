"""Explains why the answer to a chat message has to wait."""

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
    """Return whether a chat turn's card is still queued, running or waiting for an answer."""
    return turn.status in QUEUED or turn.is_asking


def delay_of(state: HomeState, turn: Entry) -> Why | None:
    """Return what holds up a chat turn's card, or None if it is making progress."""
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


def delay_message(delay: Why) -> str:
    """Return the text that tells the operator about a delay, and how to end it."""
    step = "" if delay.fix == NOTHING else f"\n→ {delay.fix}"
    return f"The answer must wait: {delay.cause}{step}"
