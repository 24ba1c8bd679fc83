"""Carries out the forms that the dashboard posts.

Each form calls the same action as the command that it is named for.
"""

from collections.abc import Callable, Mapping

from hermit.actions import named_files, pauses
from hermit.actions.cards import cards, moves
from hermit.actions.commands import as_operator, require_operator
from hermit.actions.undo.undo import undo
from hermit.budget import caps
from hermit.dispatch.landing import queue_landing
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import OPERATOR, Status, read_status
from hermit.model.errors import Refusal
from hermit.model.fields.time_format import dollars
from hermit.model.rules.access import scope_of
from hermit.model.sessions.permission_prompts import is_yes
from hermit.model.text import counted, one_line
from hermit.proposals import proposals, reverting
from hermit.proposals.applying import ProposalDecision
from hermit.reports.chores import CHORES
from hermit.routines.cards import DueRoutine, prechecked, run_now
from hermit.store.action_tokens import BUDGET
from hermit.store.home import Home
from hermit.store.layout import PAUSES
from hermit.store.local import outbox
from hermit.store.local.shown_revisions import note_powers_shown, note_proposal_shown
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import read_home
from hermit.web import flow_forms, stale
from hermit.web.card_lookup import picked_ids
from hermit.web.forms import Outcome, PostedForm, UndoOffer
from hermit.web.pages.card_form import changed_fields, drawn_fields
from hermit.web.pages.review.comments import read_comments
from hermit.web.selection_form import change_selected

YOUR_PAUSE = f"{PAUSES}/{OPERATOR}.yaml"


def _edit(draft: Draft, id: str, form: PostedForm) -> Entry:
    drawn = drawn_fields(draft.board.cards[id].card, draft.board.config.zone)
    return cards.edit(draft, id, cards.read_fields(draft, changed_fields(form, drawn)))


def _approve(draft: Draft, id: str, form: PostedForm) -> Entry:
    note_powers_shown(draft.home, draft.board.cards[id])  # the form's stamp proves it
    return moves.approve(draft, id, form["shown"])


def _unblock(draft: Draft, id: str, form: PostedForm) -> Entry:
    """Answer with the typed text, or with an option and any note that was typed beside it."""
    option, note = form["option"], form["text"].strip()
    if option and note and _grants_permission(draft, draft.board.cards[id], option):
        fix = "clear the note, or send it with Reply"
        raise Refusal(f"only a plain yes gives a permission, so nothing was sent; {fix}")
    return moves.unblock(draft, id, f"{option}\n\n{note}")


def _grants_permission(draft: Draft, entry: Entry, answer: str) -> bool:
    """Return whether an answer would allow the call or the access that a card's worker asks for."""
    asking = draft.state.session(entry.card.sessions[-1]) if entry.card.sessions else None
    if asking and asking.access:
        return scope_of(answer, asking.access) is not None
    return bool(asking and asking.permission and is_yes(answer))


def _link(draft: Draft, id: str, form: PostedForm) -> Entry:
    parents = picked_ids(draft.state, form["text"])
    if not parents:
        raise Refusal("pick the card that this one is to wait for")
    for parent in parents:
        cards.link(draft, id, parent)
    return draft.board.cards[id]


def _unlink(draft: Draft, id: str, form: PostedForm) -> Entry:
    parents = draft.board.cards[id].card.parents
    shown = {draft.state.secrets.clean_for_display(parent): parent for parent in parents}
    if form["text"] not in shown:
        raise stale.Stale(id)
    return cards.unlink(draft, id, shown[form["text"]])


def _accept(draft: Draft, id: str, reason: str | None) -> ProposalDecision:
    filed = draft.state.proposals.get(id)
    note_proposal_shown(draft.home, filed.id, filed.proposal)  # the form's stamp proves it
    return proposals.accept(draft, id)


_ON_A_CARD: Mapping[str, Callable[[Draft, str, PostedForm], Entry]] = {
    "card.move": lambda draft, id, form: moves.move(draft, id, read_status(form["status"])),
    "card.unblock": _unblock,
    "card.approve": _approve,
    "card.reject": lambda draft, id, form: moves.reject(
        draft, id, form["text"], read_comments(form["comments"]), form["shown"]
    ),
    "card.reply": lambda draft, id, form: moves.reply(draft, id, form["text"]),
    "card.complete": lambda draft, id, form: moves.move(draft, id, Status.DONE, text=form["text"]),
    "card.land": lambda draft, id, form: queue_landing(draft, id, form["shown"]),
    "card.link": _link,
    "card.unlink": _unlink,
    "card.comment": lambda draft, id, form: cards.comment(
        draft, draft.board.cards[id], form["text"]
    ),
    "card.edit": _edit,
}
_ON_A_PROPOSAL: Mapping[str, Callable[[Draft, str, str | None], ProposalDecision]] = {
    "proposal.accept": _accept,
    "proposal.defer": proposals.defer,
    "proposal.dismiss": proposals.dismiss,
    "proposal.revert": lambda draft, id, reason: reverting.revert(draft, id),
}
_CONFIRMATIONS = {
    "card.edit": "Saved.",
    "card.comment": "Your comment is added.",
    "card.link": "Linked.",
    "card.unlink": "Unlinked.",
}
# A card's log is never shortened, so a comment stays. A landing is for git to revert.
_WITHOUT_UNDO = ("card.comment", "card.land")


def _on_a_card(home: Home, form: PostedForm) -> Outcome:
    name, action, offer = form["do"], _ON_A_CARD[form["do"]], UndoOffer()
    entry = stale.change_card(
        home,
        form["id"],
        form["stamp"],
        lambda draft, entry: action(offer.watching(draft), entry.id, form),
        stale.file_stamp if name == "card.edit" else stale.card_stamp,
    )
    said = f"{_title(entry)} is queued to land." if name == "card.land" else _where(entry)
    return Outcome(_CONFIRMATIONS.get(name, said), None if name in _WITHOUT_UNDO else offer.form)


def _title(entry: Entry) -> str:
    return f"“{one_line(entry.card.title, 60)}”"


def _where(entry: Entry) -> str:
    return f"{_title(entry)} is in {entry.status}."


def _add(home: Home, form: PostedForm) -> Outcome:
    offer = UndoOffer()

    def work(draft: Draft) -> Entry:
        parents = cards.find_parents(draft, picked_ids(draft.state, form["parents"]))
        fields = cards.read_fields(draft, {"title": ""} | changed_fields(form, {}))
        status = read_status(form["status"] or Status.TODO)
        return cards.add(offer.watching(draft), Card(**fields, parents=parents), status)

    return Outcome(_where(as_operator(home, work)), offer.form)


def _on_a_proposal(home: Home, form: PostedForm) -> Outcome:
    id, action, offer = form["id"], _ON_A_PROPOSAL[form["do"]], UndoOffer()
    reason = cards.read_text(form["text"])

    def work(draft: Draft) -> tuple[ProposalDecision, str]:
        decided = action(offer.watching(draft), id, reason)
        return decided, stale.drafted_stamp(draft, decided.filed.path)

    decided, stamp = stale.change_proposal(home, id, form["stamp"], work)
    if decided.asks_again:
        raise Refusal(f"{decided.text}; look at it as it is now, and accept it again")
    if form["do"] == "proposal.accept":
        return Outcome(decided.text, {"do": "proposal.revert", "id": id, "stamp": stamp})
    return Outcome(decided.text, None if form["do"] == "proposal.revert" else offer.form)


def _undo(home: Home, form: PostedForm) -> Outcome:
    if not form["id"]:
        raise Refusal("this form names no change to undo; reload the page")
    held = undo(home, form["id"]).held
    note = f" Now in triage, so as not to start unasked: {counted(len(held), 'card')}."
    return Outcome("Undone." + (note if held else ""))


def _pause(home: Home, form: PostedForm) -> Outcome:
    """Pause the home. The form has no stamp, since a pause is never refused as out of date."""
    committed = pauses.pause(home, pauses.read_pause(None, None))
    late = "" if committed else " Git is busy, so the watcher commits this later."
    return Outcome(f"Paused.{late}")


def _resume(home: Home, form: PostedForm) -> Outcome:
    offer = UndoOffer()

    def work(draft: Draft) -> str:
        pauses.resume(offer.watching(draft))
        return _remaining_pause(draft) or "Resumed."

    return Outcome(stale.change_file(home, YOUR_PAUSE, form["stamp"], work), offer.form)


def _remaining_pause(draft: Draft) -> str:
    """Return a sentence on who still keeps the home paused and why, or nothing if no one does."""
    if not (found := draft.board.pause(draft.now)):
        return ""
    by, pause = found
    return f"Still paused by {by}" + (f": {one_line(pause.reason, 200)}." if pause.reason else ".")


def _extend(home: Home, form: PostedForm) -> Outcome:
    usd = caps.read_amount(form["text"].strip())

    def work(draft: Draft) -> str:
        caps.extend(draft, usd)
        return f"Added {dollars(usd)} to the budget. {_remaining_pause(draft)}".strip()

    return Outcome(stale.change_file(home, BUDGET, form["stamp"], work))


def _dismiss_notices(home: Home, form: PostedForm) -> Outcome:
    """Clear the notices whose ids the form lists, and none that came after it was drawn."""
    require_operator()
    ids = form["text"].split()
    found = [notice for notice in outbox.notices(home) if notice.id in ids]
    outbox.remove(home, found)
    return Outcome(f"Dismissed {counted(len(found), 'notice')}.")


def _on_a_routine(home: Home, form: PostedForm) -> Outcome:
    with Index(home) as index:
        state = read_home(index)
        if form["id"] not in state.routines:  # `find` would settle for a longer name
            raise stale.Stale(form["id"])
        saved, routine = named_files.find(state, state.routines, form["id"], "routine")
        path, stamp = saved.file.path, form["stamp"]
        if stale.path_stamp(state, path) != stamp:
            raise stale.Stale(path)  # before its precheck is run
        if form["do"] == "routine.run":
            return _run(state, DueRoutine(saved.name, routine), path, stamp)
    enabled, offer = form["do"] == "routine.enable", UndoOffer()
    stale.change_file(
        home, path, stamp, lambda d: named_files.set_enabled(offer.watching(d), saved, enabled)
    )
    return Outcome(f"{saved.name} is {'enabled' if enabled else 'disabled'}.", offer.form)


def _run(state: HomeState, job: DueRoutine, path: str, stamp: str) -> Outcome:
    def transact(work: Callable[[Draft], None]) -> bool:
        stale.change_file(state.home, path, stamp, work)
        return True

    if job.routine.report:
        raise Refusal(f"{job.name} makes no card; its report is under Reports")
    if job.routine.chore:
        id = CHORES[job.routine.chore].start(state, transact)
        return Outcome(f"{id} is on the board." if id else "Nothing is due, so no card is made.")
    checked, offer = prechecked(state, job), UndoOffer()
    entry = stale.change_file(
        state.home, path, stamp, lambda d: run_now(offer.watching(d), checked)
    )
    return Outcome(_where(entry), offer.form)


_CHANGES: Mapping[str, Callable[[Home, PostedForm], Outcome]] = {
    **dict.fromkeys(_ON_A_CARD, _on_a_card),
    **dict.fromkeys(_ON_A_PROPOSAL, _on_a_proposal),
    **dict.fromkeys(("routine.run", "routine.enable", "routine.disable"), _on_a_routine),
    "card.add": _add,
    "selection": change_selected,
    "flow.run": flow_forms.start_flow,
    "flow.cancel": flow_forms.cancel_run,
    "undo": _undo,
    "pause": _pause,
    "resume": _resume,
    "budget.extend": _extend,
    "notice.dismiss": _dismiss_notices,
}


def carry_out(home: Home, form: PostedForm) -> Outcome:
    """Do what a posted form asks, and return what to tell the operator."""
    if form["do"] not in _CHANGES:
        raise Refusal(f"the dashboard cannot do {form['do'][:40]!r}; reload the page")
    return _CHANGES[form["do"]](home, form)
