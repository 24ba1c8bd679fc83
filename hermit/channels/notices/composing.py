"""Turns notices into the text, buttons and attachment of a chat or push message."""

from collections.abc import Sequence

from hermit.channels.transport import Button, ChatFile, OutgoingMessage
from hermit.model.errors import Refusal
from hermit.model.notice import Notice, Topic
from hermit.model.secrets.redaction import Redactor
from hermit.model.text import counted, head, one_line, printable
from hermit.store.home import Home
from hermit.store.local.shown_revisions import ON_REQUEST, note_shown
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home
from hermit.system.display import shown
from hermit.system.terminal import Terminal
from hermit.views.diff_view import diff_of, overview_lines

_LONGEST_INLINE = 1500  # characters of a report or a result; the full text goes as a file
_LONGEST_FILE = 2_000_000  # characters, which is within both services' limits
_MOST_IN_DIGEST = 15
_LABEL = 40


def compose(
    home: Home,
    batch: Sequence[Notice],
    redactor: Redactor,
    *,
    in_chat: bool,
    has_buttons: bool = True,
) -> OutgoingMessage:
    """Return the message for a batch of notices, redacted. Several notices become a digest.

    Without buttons, the text says what to send in the chat, or else which command to run.
    """
    first = batch[0]
    name, content, buttons = "", "", tuple[Button, ...]()
    if len(batch) > 1:
        text = _digest(batch, in_chat)
        name, content = "notices.txt", _in_full(home, batch)
    else:
        body = first.text
        if first.with_diff and first.card:
            place = first.id if first.topic is Topic.REVIEW else ON_REQUEST
            name, content = f"{first.card}.diff", diff_text(home, first.card, place)
        elif first.topic in (Topic.REPORT, Topic.RESULT, Topic.PROPOSAL):
            body = head(body, _LONGEST_INLINE)
            is_attached = first.topic is Topic.REPORT or body != first.text
            name, content = f"{first.topic}.txt", first.text if is_attached else ""
        text = "\n\n".join(filter(None, [body, _next_step(first, in_chat, has_buttons)]))
        buttons = tuple(
            Button(one_line(redactor.clean(offer.label), _LABEL), f"{first.id}:{number}")
            for number, offer in enumerate(first.offers)
        )
    data = head(redactor.clean(content), _LONGEST_FILE).encode(errors="replace")
    return OutgoingMessage(
        text=printable(redactor.clean(text)).strip() or "(nothing)",
        buttons=buttons,
        attachment=ChatFile(name, data) if data else None,
    )


def diff_text(home: Home, card_id: str, place: str = ON_REQUEST) -> str:
    """Return a card's diff, and remember its revision as the one that `place` has shown."""
    return _diffs(home, [card_id], place)[card_id]


def _diffs(home: Home, card_ids: Sequence[str], place: str | None = None) -> dict[str, str]:
    """Return the diffs of several cards from a single scan, since a large board is slow to scan."""
    if not card_ids:
        return {}
    try:
        with Index(home) as index:
            state = read_home(index)
            return {id: shown(_diff(state, id, place)) for id in card_ids}
    except Exception as error:  # or this notice would hold up every later one
        return dict.fromkeys(card_ids, f"The diff could not be made: {one_line(str(error))}\n")


def _diff(state: HomeState, card_id: str, place: str | None) -> str:
    try:
        entry = state.entry(card_id)
        found = diff_of(state, entry)
    except Refusal as refusal:
        return f"{refusal}\n"
    if place:
        note_shown(state.home, entry, found.commit, place)
    overview = "\n".join(overview_lines(found, Terminal()))
    return f"{overview}\n\n{found.diff}" if found.diff else f"{overview}\n"


def _next_step(notice: Notice, in_chat: bool, has_buttons: bool) -> str | None:
    """Return the closing lines of a notice, which tell the operator how to respond."""
    if in_chat and notice.topic is Topic.QUESTION:
        cut = any(len(offer.label) > _LABEL for offer in notice.offers)
        options = "".join(f"- {offer.label}\n" for offer in notice.offers)
        if not has_buttons:
            return f"{options}Reply to this message to answer, or send: {notice.on_reply} TEXT"
        return f"{options if cut else ''}Reply to this message to answer."
    advice = notice.fix and f"→ {notice.fix}"
    if not (in_chat and notice.offers):
        return advice
    lines = [
        # Trying again is no use until the cause is fixed.
        advice if notice.topic in (Topic.STUCK, Topic.HALT) else None,
        ("Or send: " if has_buttons else "Send: ")
        + ", or ".join(offer.command for offer in notice.offers),
        notice.on_reply and "A reply to this message starts it again, with your words.",
    ]
    return "\n".join(filter(None, lines))


def _digest(batch: Sequence[Notice], in_chat: bool) -> str:
    ranked = sorted(batch, key=lambda notice: not notice.topic.is_about_board_state)
    lines = [f"{counted(len(batch), 'notice')}. The file has them in full."]
    for notice in ranked[:_MOST_IN_DIGEST]:
        step = f"{notice.on_reply} TEXT" if notice.topic is Topic.QUESTION else ""
        step = step or ", or ".join(offer.command for offer in notice.offers)
        step = (in_chat and step) or notice.fix or ""
        lines.append(f"\n• {one_line(notice.text, 200)}" + (f"\n  → {step}" if step else ""))
    if len(batch) > _MOST_IN_DIGEST:
        lines.append(f"\nand {len(batch) - _MOST_IN_DIGEST:,} more")
    return "\n".join(lines)


def _in_full(home: Home, batch: Sequence[Notice]) -> str:
    """Return the file that is attached to a digest, with each notice's full text and diff."""
    changed = [each.card for each in batch if each.with_diff and each.card]
    diffs, parts = _diffs(home, changed[:_MOST_IN_DIGEST]), []
    for notice in batch:
        lines = [notice.text, notice.fix and f"→ {notice.fix}"]
        if notice.with_diff and notice.card:
            lines.append(diffs.get(notice.card, f"For its diff, send: diff {notice.card}"))
        parts.append("\n".join(filter(None, lines)))
    return "\n\n\n".join(parts)
