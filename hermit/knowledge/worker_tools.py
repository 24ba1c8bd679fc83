"""Implements a worker's knowledge tools: `recall`, `remember`, `forget`, `jot` and `learn`."""

from hermit.knowledge import memory, pages
from hermit.knowledge.recall import search
from hermit.knowledge.recall.view import hit_heading, with_note
from hermit.model.cards.card import DISTILLATION, Entry
from hermit.model.errors import Refusal
from hermit.model.knowledge.forgetting import states
from hermit.model.knowledge.recall import Hit
from hermit.model.secrets.screening import WARNING, screen
from hermit.model.sessions.knowledge_tools import (
    Forget,
    Jot,
    Learn,
    MemoryCall,
    Recall,
    Remember,
    Writing,
)
from hermit.model.text import one_line, quoted
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.workers.briefs.distillation import chat_for, forgotten_for

MOST_CHANGES = 20  # by one session


def recall(state: HomeState, caller: Entry, call: Recall) -> str:
    """Run a worker's search, and return the results screened for secrets and prompt injection."""
    home, config = state.home, state.board.config
    question = search.read_query(
        call.query, state.now, config.zone, kind=call.kind, since=call.since, until=call.until
    )
    results = search.recall(home, question, may_read_chat=caller.is_chat)
    text = with_note([_hit_text(state, hit) for hit in results.hits], results)
    screened = screen(text, state.secrets.values)
    return f"{WARNING}\n\n{screened.text}" if screened.suspects else screened.text


def _hit_text(state: HomeState, hit: Hit) -> str:
    zone = state.board.config.zone
    heading = one_line(f"{hit_heading(hit, zone)}, in {state.home.root / hit.path}")
    return "\n".join([heading, *map(quoted, filter(None, dict.fromkeys([hit.title, hit.snippet])))])


def write(draft: Draft, session_id: str, caller: Entry, profile: str, call: Writing) -> str:
    """Carry out a worker's call that changes the memory or a page, and return the reply."""
    distils_chat = isinstance(call, Remember) and chat_for(draft.state, caller)
    if isinstance(call, MemoryCall) and not (caller.is_chat or distils_chat):
        raise Refusal("only a conversation with the operator may change MEMORY.md; use `jot`")
    if isinstance(call, Jot) and caller.source == DISTILLATION:
        # A new raw note would trigger next week's distillation, and so on for ever.
        raise Refusal("a distillation writes no raw notes; use `learn`, or leave it out")
    if isinstance(call, Remember):
        _refuse_forgotten(draft.state, caller, call.fact)
    _count(draft, session_id)
    match call:
        case Remember():
            outdated = [memory.forget(draft, call.replaces, profile)] if call.replaces else []
            return "\n".join([*outdated, memory.remember(draft, call.fact, profile)])
        case Forget():
            return memory.forget(draft, call.fact, profile)
        case Jot():
            card = caller.id
            path = pages.write_note(draft, call.title, call.text, call.tags, by=profile, card=card)
        case Learn():
            topic, text = call.topic, call.text
            path = pages.write_topic(draft, topic, text, call.tags, call.replaces, by=profile)
    return f"It is in {draft.home.root}/{path}"


def _refuse_forgotten(state: HomeState, caller: Entry, fact: str) -> None:
    if any(states(fact, each) and states(each, fact) for each in forgotten_for(state, caller)):
        raise Refusal(
            "the operator has had that forgotten, and has not said it since; leave it out"
        )


def _count(draft: Draft, session_id: str) -> None:
    """Count one change by a session, and refuse it if the session has reached its limit.

    The home's lock is held until the count is written, so concurrent calls cannot exceed the limit.
    """
    tally = draft.home.runs.of(session_id).folder / "knowledge"
    made = tally.stat().st_size if tally.exists() else 0
    if made >= MOST_CHANGES:
        cause = f"a session may change pages and memory {MOST_CHANGES} times"
        raise Refusal(f"{cause}; put the rest in your summary")
    draft.afterwards.append(lambda: tally.write_text("." * (made + 1)))
