"""Letting what was imported start. What needs approval is let go only as it was shown."""

from dataclasses import dataclass, field, replace

from hermit.actions.named_files import set_enabled
from hermit.importers.batch import mark
from hermit.importers.holding import is_held, standing_there, why_approval
from hermit.importers.ledger import LEDGER, Ledger
from hermit.importers.writing.record_files import move_card
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import HUMAN, IMPORT, OPERATOR, QUEUED, EventType, Status
from hermit.model.cards.transitions import operator_move
from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.rules.plan import folder_for
from hermit.model.schedules.routine import Routine
from hermit.store.transaction.draft import Draft

Powers = tuple[tuple[str, str], ...]


@record
class ReleaseRequest:
    """Those that ask for the same."""

    powers: dict[str, str]
    cards: list[str] = field(default_factory=list)
    routines: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Released:
    cards: dict[str, Status] = field(default_factory=dict)
    routines: list[str] = field(default_factory=list)
    requests: list[ReleaseRequest] = field(default_factory=list)
    code: str | None = None  # approves exactly those
    in_hand: list[str] = field(default_factory=list)  # being edited, or unreadable
    missing_profiles: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)  # since the import, and held where they are
    drafts: list[str] = field(default_factory=list)  # in the source, or gone from it


def waiting_cards(draft: Draft, ledger: Ledger) -> list[Entry]:
    held = (each for each in draft.board.cards.values() if each.first_id in ledger.cards)
    return sorted(filter(is_held, held), key=lambda each: each.id)


def waiting_routines(draft: Draft, ledger: Ledger) -> list[str]:
    """Also those that this very transaction adds."""
    saved = draft.state.routines
    new = (name for name in ledger.routines if draft.content(f"state/routines/{name}.yaml"))
    return [n for n in new if not (n in saved and (own := saved[n].record) and own.enabled)]


def release(draft: Draft, code: str | None) -> Released:
    ledger, board, done = Ledger.read(draft), draft.board, Released()
    cards, routines = _ready(draft, ledger, done)
    _name_skipped(draft, ledger, done)
    asking: dict[Powers, ReleaseRequest] = {}
    for entry in cards:
        if why_approval(board, entry.card):
            _request(asking, entry.card).cards.append(entry.id)
    for name, routine in routines.items():
        if routine.precheck or (not routine.is_upkeep and why_approval(board, routine.card(name))):
            _request(asking, routine).routines.append(name)
    shown = mark(*asking.values()).hex()[:8] if asking else None
    if code is not None and code.strip().lower() != shown:
        cause = "that code is not for what waits now, so nothing was released"
        raise Refusal(f"{cause}; `hermit board.release --dry-run` shows what does")
    if code is None:
        done.requests, done.code = list(asking.values()), shown
    held_cards = {id for each in done.requests for id in each.cards}
    held_routines = {name for each in done.requests for name in each.routines}
    for entry in (each for each in cards if each.id not in held_cards):
        done.cards[entry.id] = _let_go(draft, entry, ledger.cards.pop(entry.first_id)).status
    for name in (each for each in routines if each not in held_routines):
        set_enabled(draft, draft.state.routines[name], True)
        ledger.routines.remove(name)
        done.routines.append(name)
    assignees = {board.assignee(each.card) for each in cards}
    done.missing_profiles = sorted(assignees - {HUMAN, *board.profiles})
    if done.cards or done.routines:
        ledger.write(draft)
        draft.note("released", LEDGER, OPERATOR)
    return done


def _ready(draft: Draft, ledger: Ledger, done: Released) -> tuple[list[Entry], dict[str, Routine]]:
    """A save that has not been taken may be half typed."""
    board, routines = draft.board, {}
    waiting = waiting_cards(draft, ledger)
    done.in_hand += sorted(
        filter(board.is_being_edited, {*(each.id for each in waiting), *ledger.cards})
    )
    for name in waiting_routines(draft, ledger):
        saved = draft.state.routines[name]
        if saved.record and saved.is_taken:
            routines[name] = saved.record
        else:
            done.in_hand.append(saved.file.path)
    return [each for each in waiting if not board.is_being_edited(each.id)], routines


def _name_skipped(draft: Draft, ledger: Ledger, done: Released) -> None:
    """The imported cards that stand still, and that no release will start."""
    for id, entry in sorted(draft.board.cards.items()):
        if entry.source != IMPORT or entry.status not in (Status.TRIAGE, Status.BLOCKED):
            continue
        awaited, held = entry.first_id in ledger.cards, is_held(entry)
        if awaited and not held:
            done.moved.append(id)
        elif held and not awaited:
            done.drafts.append(id)


def _request(asking: dict[Powers, ReleaseRequest], card: Card) -> ReleaseRequest:
    powers = card.powers
    return asking.setdefault(tuple(powers.items()), ReleaseRequest(powers=powers))


def _let_go(draft: Draft, entry: Entry, to: Status) -> Entry:
    text = standing_there(entry) if to is Status.BLOCKED else None
    to = folder_for(draft.board, entry, draft.now) if to in QUEUED else to
    event = operator_move(entry, to, draft.now, text)
    if entry.tally.awaits_approval:
        event = replace(event, event=EventType.APPROVED, digest=entry.card.powers_digest)
    return move_card(draft, entry, event)
