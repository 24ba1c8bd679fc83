"""Tells from its wording whether a message of the operator's corrects an agent.

This only decides what is worth a model's look. A model then judges what the message means.
"""

import re

from hermit.model.cards.events import Event, EventType
from hermit.model.cards.line_comments import is_follow_up

_NO = "no|nope|nein|non|nee|nej|nei|nie|não|нет|ні|いいえ|違う|不对|不是|아니"
_CORRECTION = re.compile(
    rf"""
      ^(?:{_NO})\s*[,.!:;、\uff0c\u2013—-]+\s*(?!thank|that'?s\ (?:all|fine|it|ok))\S
    | ^no\ (?:i|not|it|that|the|use)\b
    | ^(?:please\ )?(?:stop\ \w+ing|don'?t(?!\ (?:forget|worry))|do\ not|never(?!\ mind)|always)\b
    | \bi(?:'ve|\ have)?\ (?:already\ |just\ )?(?:asked|said|told\ you|meant|wanted)\b
    | \b(?:that|this|it)(?:'s|\ is|\ was)\ (?:wrong|incorrect|not\ (?:right|correct|what))\b
    | \b(?:the|is|are)\ wrong\b(?!\ with)
    | \byou\ (?:forgot|missed|keep|should\ have|shouldn'?t|were\ supposed|got\ \w+\ wrong)\b
    | \bshould\ (?:be|have\ been)\ in\b
    | \b(?:from\ now\ on|next\ time|in\ (?:the\ )?future|how\ many\ times)\b
    | \w,\ not\ \w
    """,
    re.VERBOSE,
)


def is_correction(message: str) -> bool:
    """Return whether a message is worded as a correction, such as "no, I asked for euros"."""
    plain = " ".join(message[:1000].casefold().replace("\u2019", "'").split())
    return _CORRECTION.search(plain) is not None


def sends_work_back(event: Event) -> bool:
    """Return whether an event rejects a card's work, or is a reply that corrects that work."""
    is_corrected = is_follow_up(event) and is_correction(event.text or "")
    return event.event is EventType.REJECTED or is_corrected
