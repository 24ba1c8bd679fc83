"""Sending a letter once. GitHub has no idempotency key, so the intent is written down first."""

from dataclasses import replace

from hermit.pack_api import Declined, Refusal

from .github import GitHub
from .ledger import Filing, Ledger
from .letter import Letter

# A request whose answer was lost may still be at work in GitHub.
IN_DOUBT = 600


def file_once(letter: Letter, github: GitHub, ledger: Ledger, now: float) -> tuple[str, bool]:
    """Its address, and whether this call sent it. The caller holds the pack's lock."""
    earlier = ledger.of(letter.proposal)
    if earlier and earlier.url:
        return earlier.url, False
    github.require_bot()
    intent = Filing(letter.proposal, letter.repository, letter.issue, now)
    # Another clone may have filed it too, here or as an issue.
    places = [*filter(None, [earlier]), intent, replace(intent, issue=None)]
    for place in {(each.repository, each.issue): each for each in places}.values():
        if url := github.find(place.repository, place.issue, letter.mark):
            ledger.keep(replace(place, url=url))
            return url, False
    if earlier and now < earlier.at + IN_DOUBT:
        cause = f"{letter.proposal} was sent with no answer, and may yet appear"
        raise Refusal(f"{cause}; try again in {earlier.at + IN_DOUBT - now:.0f}s")
    ledger.keep(intent)
    try:
        url = github.send(letter)
    except Declined:
        ledger.forget(letter.proposal)
        raise
    ledger.keep(replace(intent, url=url))
    return url, True
