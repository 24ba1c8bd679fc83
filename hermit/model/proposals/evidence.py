"""Checks without a model that a proposal's quotes are real, and that its idea is new."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from hermit.model.cards.card import REFLECTION
from hermit.model.proposals.corrections import is_correction
from hermit.model.proposals.proposal import Evidence, Proposal, ProposalEntry, ProposalStatus
from hermit.model.sessions.chat import ChatTurn
from hermit.model.sessions.session import Session
from hermit.model.text import one_line

_SHORTEST_QUOTE = 12  # less would be found in any session
_ALIKE = 0.6


def quotable(session: Session) -> Iterator[tuple[str, str]]:
    """Yield each text of a session that may be quoted as evidence, with a label before it."""
    single = {
        "sent back": session.sent_back,
        "error": session.error,
        "asked": session.question,
        "summary": session.summary,
    }
    several = {
        "lesson": session.lessons,
        "denied": session.denials,
        "blocker": session.blockers,
        "finding": session.findings,
        "progress": session.progress,
    }
    yield from ((label, text) for label, texts in several.items() for text in texts)
    yield from ((label, text) for label, text in single.items() if text)


def fault_in_evidence(
    evidence: Iterable[Evidence],
    find: Callable[[str], Session | None],
    least: int,
    chat: Mapping[str, ChatTurn],
) -> str | None:
    """Return what is wrong with a proposal's evidence, or None if it holds.

    Each quote must be in its session, and at least `least` different sessions must be cited. `find`
    returns an ended session by its id, and `chat` has the turns that may be cited. A correction
    counts as two sessions: the one that went wrong, and the one in which the operator said so.
    """
    cited: dict[str, int] = {}
    for each in evidence:
        if each.is_from_chat and each.session not in chat:
            return f"the chat has no message {one_line(each.session, 40)}"
        if each.is_from_chat:
            cited[each.session] = 2 if is_correction(chat[each.session].said) else 1
        elif fault := _fault_in_quote(each, find(each.session)):
            return fault
        else:
            cited.setdefault(each.session, 1)
    if (count := sum(cited.values())) < least:
        return f"it cites {count} of the {least} different sessions that it needs"
    return None


def _fault_in_quote(piece: Evidence, session: Session | None) -> str | None:
    quote, shown = plain(piece.quote), repr(one_line(piece.quote, 80))
    if session is None:
        return f"there is no ended session {one_line(piece.session, 40)}"
    if session.source == REFLECTION:
        return f"{session.id} is a reflection's own session"
    if len(quote) < _SHORTEST_QUOTE:
        return f"the quote {shown} is too short to show anything"
    if not any(quote in plain(text) for _, text in quotable(session)):
        return f"the quote {shown} is not in {session.id}"
    return None


def repeat_of(new: Proposal, earlier: Iterable[ProposalEntry]) -> str | None:
    """Return a sentence that names the earlier proposal which `new` repeats, or None."""
    for entry in earlier:
        old = entry.proposal
        # Once a change is made, the same words in later sessions show that it was not enough.
        is_tried = entry.status in (ProposalStatus.ACCEPTED, ProposalStatus.RESOLVED)
        if _shares_evidence(new, old, in_the_same_session=is_tried):
            return f"it has the evidence of {entry.id}, which is {entry.status}"
        if not is_tried and _shares_change(new, old):
            return f"it has the change of {entry.id}, which is {entry.status}"
    return None


def is_same_case(new: Proposal, old: Proposal) -> bool:
    """Return whether `new` proposes the same change as `old`, and cites no further session."""
    cited = {each.session for each in old.evidence}
    return all(each.session in cited for each in new.evidence) and _shares_change(new, old)


def _shares_evidence(new: Proposal, old: Proposal, *, in_the_same_session: bool) -> bool:
    """Return whether at least half of the new proposal's quotes are like the old one's."""

    def is_known(piece: Evidence) -> bool:
        anywhere = not (in_the_same_session or piece.is_from_chat)
        same = (each for each in old.evidence if anywhere or each.session == piece.session)
        return any(_overlap(masked(piece.quote), masked(each.quote)) for each in same)

    return bool(new.evidence) and 2 * sum(map(is_known, new.evidence)) >= len(new.evidence)


def _overlap(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    return len(shorter) >= _SHORTEST_QUOTE // 2 and (shorter in longer or are_alike(one, other))


def _shares_change(new: Proposal, old: Proposal) -> bool:
    same_target = not _targets(new).isdisjoint(_targets(old))
    return same_target or any(are_alike(a, b) for a in _texts(new) for b in _texts(old))


def _targets(proposal: Proposal) -> set[tuple[str, str]]:
    named = {kind: getattr(proposal, kind) for kind in ("routine", "watch", "flow", "skill")}
    files = {(kind, each.name) for kind, each in named.items() if each}
    return files | {("config", name.lower()) for name in proposal.config}


def _texts(proposal: Proposal) -> list[str]:
    routine, skill = proposal.routine, proposal.skill
    texts = [proposal.title, proposal.guidance, proposal.heartbeat]
    texts += [routine.run, routine.body] if routine else []
    return list(filter(None, [*texts, skill.content if skill else None]))


def plain(text: str) -> str:
    """Return the text in lower case, with each run of white space as one space."""
    return " ".join(text.casefold().split())


def masked(text: str) -> str:
    """Return the text with numbers, ids and times replaced by `#`.

    Two reports of the same thing usually differ only in those.
    """
    return re.sub(r"[\w.:-]*\d[\w.:-]*", "#", plain(text[:2000]))


def words_in(text: str) -> frozenset[str]:
    """Return the set of a text's words, in lower case."""
    return frozenset(re.findall(r"\w+", text.casefold()))


def are_alike(one: str, other: str) -> bool:
    """Return whether two texts have most of their words in common."""
    return share_words(words_in(one), words_in(other))


def share_words(one: frozenset[str], other: frozenset[str]) -> bool:
    """Return whether at least 60% of all the words in two sets are in both."""
    return bool(one) and len(one & other) >= _ALIKE * len(one | other)
