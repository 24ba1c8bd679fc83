"""Releases imported cards and routines, so that they can start.

One that needs approval is released only with a code, which is a hash of the powers that the
operator was shown.
"""

from dataclasses import dataclass, field, replace

from hermit.actions.named_files import set_enabled
from hermit.importers.batch import fingerprint
from hermit.importers.holding import is_held, source_status_text, why_approval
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
    """A group of imported cards and routines that need approval for the same powers."""

    powers: dict[str, str]
    cards: list[str] = field(default_factory=list)
    routines: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Released:
    """The result of a release: what was released, what needs approval, and what was skipped."""

    cards: dict[str, Status] = field(default_factory=dict)
    routines: list[str] = field(default_factory=list)
    requests: list[ReleaseRequest] = field(default_factory=list)
    code: str | None = None  # the code that approves exactly `requests`
    in_hand: list[str] = field(default_factory=list)  # being edited, or unreadable
    missing_profiles: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)  # moved since the import, and so left alone
    drafts: list[str] = field(default_factory=list)  # drafts in the other tool, or gone from it


def waiting_cards(draft: Draft, ledger: Ledger) -> list[Entry]:
    """Return the imported cards that still wait to be released, sorted by id."""
    held = (each for each in draft.board.cards.values() if each.first_id in ledger.cards)
    return sorted(filter(is_held, held), key=lambda each: each.id)


def waiting_routines(draft: Draft, ledger: Ledger) -> list[str]:
    """Return the imported routines that are still disabled, including any that this draft adds."""
    saved = draft.state.routines
    new = (name for name in ledger.routines if draft.content(f"state/routines/{name}.yaml"))
    return [n for n in new if not (n in saved and (own := saved[n].record) and own.enabled)]


def release(draft: Draft, code: str | None) -> Released:
    """Release the waiting cards and routines. Those that need approval also need `code`.

    A wrong or outdated code is refused, and then nothing is released.
    """
    ledger, board, done = Ledger.read(draft), draft.board, Released()
    cards, routines = _ready(draft, ledger, done)
    _list_skipped(draft, ledger, done)
    by_powers: dict[Powers, ReleaseRequest] = {}
    for entry in cards:
        if why_approval(board, entry.card):
            _request(by_powers, entry.card).cards.append(entry.id)
    for name, routine in routines.items():
        if routine.precheck or (not routine.is_upkeep and why_approval(board, routine.card(name))):
            _request(by_powers, routine).routines.append(name)
    shown = fingerprint(*by_powers.values()).hex()[:8] if by_powers else None
    if code is not None and code.strip().lower() != shown:
        cause = "that code is not for what waits now, so nothing was released"
        raise Refusal(f"{cause}; `hermit board.release --dry-run` shows what does")
    if code is None:
        done.requests, done.code = list(by_powers.values()), shown
    held_cards = {id for each in done.requests for id in each.cards}
    held_routines = {name for each in done.requests for name in each.routines}
    for entry in (each for each in cards if each.id not in held_cards):
        done.cards[entry.id] = _release_card(draft, entry, ledger.cards.pop(entry.first_id)).status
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
    """Return the waiting cards and routines that are readable and not being edited.

    A save that is not committed yet may be half typed, so it is listed in `done` instead.
    """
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


def _list_skipped(draft: Draft, ledger: Ledger, done: Released) -> None:
    """List in `done` the imported cards in triage/ or blocked/ that no release will start."""
    for id, entry in sorted(draft.board.cards.items()):
        if entry.source != IMPORT or entry.status not in (Status.TRIAGE, Status.BLOCKED):
            continue
        awaited, held = entry.first_id in ledger.cards, is_held(entry)
        if awaited and not held:
            done.moved.append(id)
        elif held and not awaited:
            done.drafts.append(id)


def _request(by_powers: dict[Powers, ReleaseRequest], card: Card) -> ReleaseRequest:
    powers = card.powers
    return by_powers.setdefault(tuple(powers.items()), ReleaseRequest(powers=powers))


def _release_card(draft: Draft, entry: Entry, to: Status) -> Entry:
    """Move a card to the folder that its import chose, and approve it if it awaits approval."""
    text = source_status_text(entry) if to is Status.BLOCKED else None
    to = folder_for(draft.board, entry, draft.now) if to in QUEUED else to
    event = operator_move(entry, to, draft.now, text)
    if entry.tally.awaits_approval:
        event = replace(event, event=EventType.APPROVED, digest=entry.card.powers_digest)
    return move_card(draft, entry, event)
