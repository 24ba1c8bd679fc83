"""Writes to a card's issue: its worker's question, and one comment that shows its state."""

from hashlib import sha256

from hermit.forges import comments
from hermit.forges.base import Declined
from hermit.forges.issues.cards import cards_by_issue, speaking_for
from hermit.forges.issues.ledger import Ledger
from hermit.forges.poll import Poll
from hermit.model.cards.card import Entry
from hermit.model.cards.events import EventType, Stage, Status
from hermit.model.settings.projects import IssueSettings
from hermit.model.text import head, quoted

_MOST_WRITES = 20  # in one poll; a forge limits them far more tightly than reads
_STATUS = "status"


def question_subject(entry: Entry) -> str | None:
    """Return the subject of the comment for the question that a card is blocked on, if it is."""
    arrival = entry.tally.arrival
    return f"question {arrival.session}" if entry.is_asking and arrival else None


def report(poll: Poll, settings: IssueSettings, ledger: Ledger) -> None:
    """Bring Hermit's comments on a project's issues up to date."""
    followed = {id: each for id, each in ledger.issues.items() if each.card and not each.is_over}
    poll.state.cards.load(each.card for each in followed.values() if each.card)
    known, writes = cards_by_issue(poll.board, poll.project), 0
    for id, seen in followed.items():
        entry = known.get(id)
        if writes >= _MOST_WRITES:
            return
        if entry is None and poll.board.is_being_edited(seen.card or ""):
            continue
        try:
            step = entry and speaking_for(poll.state, entry)
            is_asked = step is not None and settings.ask and _ask(poll, ledger, id, step)
            writes += _show(poll, ledger, id, state_in_words(step, is_asked=is_asked))
        except Declined as declined:
            if entry and entry.status is not Status.ARCHIVED:
                poll.troubles.append(f"issue {id}: {declined}")
                continue
        is_over = entry is None or entry.status is Status.ARCHIVED
        ledger.update(id, is_over=is_over, card=entry.id if entry else seen.card)


def _ask(poll: Poll, ledger: Ledger, id: str, entry: Entry) -> bool:
    """Put the card's question on its issue, and return whether it is there.

    A request for a permission is for the operator alone.
    """
    subject, arrival = question_subject(entry), entry.tally.arrival
    session = poll.state.ended_session(arrival.session or "") if subject and arrival else None
    if not (subject and session and session.question) or session.permission or session.access:
        return False
    if ledger[id].question != session.id:
        options = "".join(f"\n- {each}" for each in session.options)
        question = quoted(poll.public(head(session.question + options, 4_000)))
        how = "The next comment by someone who can write to this repository is the answer."
        comments.comment_once(poll.forge, id, subject, f"The agent asks:\n\n{question}\n\n{how}")
        ledger.update(id, question=session.id)
    return True


def _show(poll: Poll, ledger: Ledger, id: str, state: str) -> bool:
    """Write or rewrite the comment that shows the state. Returns whether it had to."""
    text, seen = f"**Hermit:** {state}\n\n{comments.marker(_STATUS)}", ledger[id]
    if seen.status == (digest := sha256(text.encode()).hexdigest()[:12]):
        return False
    written = comments.own_comment(poll.forge, poll.forge.comments(id), _STATUS)
    if written is None:
        poll.forge.add_comment(id, text)
    elif written.text != text:
        poll.forge.edit_comment(written.id, text)
    ledger.update(id, status=digest)
    return True


def state_in_words(entry: Entry | None, *, is_asked: bool) -> str:
    """Return a card's state for anyone to read. It has no text of the card, and no error."""
    if entry is None or entry.is_cancelled:
        return "The work on this was cancelled."
    tally, arrival = entry.tally, entry.tally.arrival
    pull_request = f" Its pull request is {tally.pull_request}" if tally.pull_request else ""
    if tally.landed:
        state = "The work on this has landed."
    elif is_asked:
        state = "The agent waits for an answer to its question."
    elif entry.waits_on_forge or (tally.stage is Stage.LAND and entry.status is not Status.BLOCKED):
        state = "The work on this is done."
    elif entry.status is Status.RUNNING:
        state = "An agent is working on this."
    elif entry.status in (Status.TODO, Status.SCHEDULED, Status.READY):
        is_again = arrival is not None and arrival.event is EventType.REJECTED
        state = "This waits for another round." if is_again else "This is in the queue."
    elif tally.was_done and not entry.is_unlanded:
        state = "The agent has finished, and changed no code."
    elif entry.status is Status.ARCHIVED:
        state = "The work on this was put aside."
    else:
        state = "This waits for the person who runs Hermit."
    return state + pull_request
