"""How notices read in a chat, and in a push message."""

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
from hermit.store.transaction.transaction import look
from hermit.system.display import shown
from hermit.system.terminal import Terminal
from hermit.views.diff_view import diff_lines, diff_of

_LONGEST_INLINE = 1500  # of a report or a result; the whole goes as a file
_LONGEST_FILE = 2_000_000  # characters, which is within both services' limits
_MOST_IN_DIGEST = 15
_LABEL = 40


def compose(
    home: Home, parcel: Sequence[Notice], redactor: Redactor, *, in_chat: bool
) -> OutgoingMessage:
    """Where there are no buttons, the text says what to run."""
    first = parcel[0]
    name, content, buttons = "", "", tuple[Button, ...]()
    if len(parcel) > 1:
        text = _digest(parcel, in_chat)
        name, content = "notices.txt", _in_full(home, parcel)
    else:
        body = first.text
        if first.with_diff and first.card:
            place = first.id if first.topic is Topic.REVIEW else ON_REQUEST
            name, content = f"{first.card}.diff", diff_text(home, first.card, place)
        elif first.topic in (Topic.REPORT, Topic.RESULT, Topic.PROPOSAL):
            body = head(body, _LONGEST_INLINE)
            is_attached = first.topic is Topic.REPORT or body != first.text
            name, content = f"{first.topic}.txt", first.text if is_attached else ""
        text = "\n\n".join(filter(None, [body, _next_step(first, in_chat)]))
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
    """From one look, which takes a while on a large board."""
    if not card_ids:
        return {}
    try:
        with Index(home) as index:
            state = look(index)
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
    return "\n".join(diff_lines(found, Terminal(), names_only=False)) + "\n"


def _next_step(notice: Notice, in_chat: bool) -> str | None:
    if in_chat and notice.topic is Topic.QUESTION:
        cut = any(len(offer.label) > _LABEL for offer in notice.offers)
        options = "".join(f"- {offer.label}\n" for offer in notice.offers) if cut else ""
        return f"{options}Reply to this message to answer."
    advice = notice.fix and f"→ {notice.fix}"
    if not (in_chat and notice.offers):
        return advice
    lines = [
        # Trying again is no use until the cause is mended.
        advice if notice.topic in (Topic.STUCK, Topic.HALT) else None,
        "Or send: " + ", or ".join(offer.command for offer in notice.offers),
        notice.on_reply and "A reply to this message starts it again, with your words.",
    ]
    return "\n".join(filter(None, lines))


def _digest(parcel: Sequence[Notice], in_chat: bool) -> str:
    ranked = sorted(parcel, key=lambda notice: not notice.topic.is_standing)
    lines = [f"{counted(len(parcel), 'notice')}. The file has them in full."]
    for notice in ranked[:_MOST_IN_DIGEST]:
        step = f"{notice.on_reply} TEXT" if notice.topic is Topic.QUESTION else ""
        step = step or ", or ".join(offer.command for offer in notice.offers)
        step = (in_chat and step) or notice.fix or ""
        lines.append(f"\n• {one_line(notice.text, 200)}" + (f"\n  → {step}" if step else ""))
    if len(parcel) > _MOST_IN_DIGEST:
        lines.append(f"\nand {len(parcel) - _MOST_IN_DIGEST:,} more")
    return "\n".join(lines)


def _in_full(home: Home, parcel: Sequence[Notice]) -> str:
    changed = [each.card for each in parcel if each.with_diff and each.card]
    diffs, parts = _diffs(home, changed[:_MOST_IN_DIGEST]), []
    for notice in parcel:
        lines = [notice.text, notice.fix and f"→ {notice.fix}"]
        if notice.with_diff and notice.card:
            lines.append(diffs.get(notice.card, f"For its diff, send: diff {notice.card}"))
        parts.append("\n".join(filter(None, lines)))
    return "\n\n\n".join(parts)
