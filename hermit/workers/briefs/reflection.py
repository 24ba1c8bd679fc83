"""Collects what a reflection reads that is not in git: the chat, and workers' tool calls.

Both are added to the brief and not to the card, which keeps them out of git.
"""

import re
from datetime import timedelta
from itertools import islice, pairwise

from hermit.model.cards.card import REFLECTION, Entry
from hermit.model.proposals.corrections import is_correction
from hermit.model.sessions.answers import AnswerType
from hermit.model.sessions.chat import ChatTurn
from hermit.model.sessions.transcript import Step, StepKind, parse_step
from hermit.model.text import head, one_line, quoted
from hermit.store.scan.ended_sessions import ended_since
from hermit.store.scan.home_state import HomeState
from hermit.workers.briefs.distillation import chat_since

LOOKS_BACK = timedelta(days=30)
# How the line of a card begins that names the sessions whose tool calls its brief lists.
CALLS_OF = "The end of this brief lists the tool calls of these sessions: "
_MOST_CORRECTIONS, _MOST_OTHERS, _MOST_CALLS = 10, 15, 40
_MESSAGE, _ANSWER, _CALLS = 500, 300, 3_000  # in characters; the last is for each session
_TO_REFLECT = """\
These are some of the operator's latest messages, oldest first. Look only for corrections: where the
operator says that a result was wrong, or how it should be from now on. Propose the change that
spares them from saying it again, in the routine or skill whose result it was, or else as
`guidance`. A request for this one time is no correction. A clear correction counts as evidence from
two sessions, so it needs no quote. If a session above has the corrected result, quote that too.

The chat is private, and your answer is committed to git. So cite a message only by its id, as
"chat_messages": ["ID"] in the candidate, and never quote the chat, in `evidence` or anywhere else.
Write in your own words, and repeat no more of it than the change needs."""
_TO_JUDGE = """\
The claim cites messages from the operator's chat. Each is here, after the exchange before it. One
message is enough to show the pattern, if it clearly corrects the kind of result that the claim is
about, and would hold for the next such result too. A request for one time only shows nothing."""


def recent_chat(state: HomeState) -> dict[str, ChatTurn]:
    """Return the last 30 days' logged turns, oldest first, by the session that answered each."""
    since = state.now - LOOKS_BACK
    turns = chat_since(state, since)
    sessions = ended_since(state, since.date()).sessions if turns else []
    answered_by = {each.card: each.id for each in sessions if each.is_chat}
    return {answered_by[each.card]: each for each in turns if each.card in answered_by}


def chat_for(state: HomeState, entry: Entry) -> str:
    """Return the chat for the brief of a reflection or of its judge, or "" for any other card."""
    shape = entry.card.delivers
    if entry.source != REFLECTION or shape not in (AnswerType.CANDIDATES, AnswerType.RULING):
        return ""
    chat = recent_chat(state)
    if shape is AnswerType.RULING:
        cited = [id for id in chat if id in (entry.card.body or "")]
        return _chat_text(_TO_JUDGE, chat, cited, [])
    used = {each.session for filed in state.proposals.all() for each in filed.proposal.evidence}
    unused = [id for id in chat if id not in used]
    corrections = [id for id in unused if is_correction(chat[id].said)]
    return _chat_text(_TO_REFLECT, chat, corrections[-_MOST_CORRECTIONS:], unused[-_MOST_OTHERS:])


def _chat_text(
    opening: str, chat: dict[str, ChatTurn], in_context: list[str], others: list[str]
) -> str:
    """Return the chosen turns. Each of those `in_context` comes with the turn before it."""
    earlier = {before for before, id in pairwise(chat) if id in in_context}
    turns = [
        f"The operator's message {id}, on {turn.at:%Y-%m-%d}:\n"
        f"{quoted(one_line(turn.said, _MESSAGE))}\n"
        f"The agent's answer:\n{quoted(one_line(turn.answer, _ANSWER))}"
        for id, turn in chat.items()
        if id in earlier or id in in_context or id in others
    ]
    return "\n\n".join([opening, *turns]) if turns else ""


def split_at_chat(brief: str) -> tuple[str, list[str]]:
    """Return a reflection's brief without its chat, and the messages and answers in that chat."""
    rest, _, chat = brief.partition(f"\n\n{_TO_REFLECT}")
    return rest, re.findall(r"^> (.*)", chat, re.MULTILINE)


def calls_for(state: HomeState, entry: Entry) -> str:
    """Return the tool calls of the sessions that a reflection's card names, or ""."""
    body = entry.card.body or "" if entry.source == REFLECTION else ""
    named = re.search(rf"^{CALLS_OF}([\w -]+)$", body, re.MULTILINE)
    listed = ((id, calls_of(state, id)) for id in (named[1].split() if named else ()))
    return "\n\n".join(f"The session {id}:\n{quoted(calls)}" for id, calls in listed if calls)


def calls_of(state: HomeState, session_id: str) -> str:
    """Return a session's first tool calls, a line each, or "" if it has no transcript here."""
    try:
        lines = state.home.session_transcript(session_id).read_bytes().splitlines()
    except FileNotFoundError:
        return ""
    steps = list(filter(None, map(parse_step, lines)))
    failed = {each.row for each in steps if each.failed or each.kind is StepKind.DENIED}
    calls = (each for each in steps if each.kind is StepKind.CALL and each.subject)
    listed = (_call_text(each, each.row in failed) for each in islice(calls, _MOST_CALLS))
    return head("\n".join(listed), _CALLS)


def _call_text(call: Step, has_failed: bool) -> str:
    return ("(failed) " if has_failed else "") + head(call.title, 400)
