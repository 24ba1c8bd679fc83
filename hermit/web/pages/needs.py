"""Gathers what waits for the operator, with all that the dashboard shows for answering it."""

from collections.abc import Callable
from functools import partial
from itertools import islice, zip_longest
from typing import NamedTuple

from hermit.model.cards.card import Entry
from hermit.model.cards.events import EventType, Status
from hermit.model.errors import Problem, Refusal
from hermit.model.fields.field_types import Json
from hermit.model.fields.records import record
from hermit.model.proposals.proposal import ProposalEntry
from hermit.model.rules.waiting import WaitReason
from hermit.model.rules.why import Why
from hermit.proposals.reverting import applied_diff
from hermit.proposals.view import proposal_json, signal_text
from hermit.store.layout import FileRole, classify_path
from hermit.views.diff_view import Diff, diff_of
from hermit.web.page_context import Context, PageContext, Query
from hermit.web.pages.landings import recent_landings
from hermit.web.paging import page_of
from hermit.workers.briefs.card_content import result_of

_PAGE_SIZE = 10
_CONTEXT_LINES = 2
# The files whose lines are shown with a problem. Any other may hold a secret, or be a link.
_QUOTED = (
    FileRole.CARD,
    FileRole.PROPOSAL,
    FileRole.ROUTINE,
    FileRole.WATCH,
    FileRole.REMINDER,
    FileRole.FLOW,
    FileRole.CONFIG,
    FileRole.PROFILE,
)
_ORDER = ("question", "review", "approval", "proposal", "problem", "waiting")


@record
class CardNeed:
    """A card that waits for the operator, with its question's options or the diff to review."""

    kind: str
    entry: Entry
    why: Why
    options: tuple[str, ...] = ()
    summary: str = ""
    diff: Diff | None = None
    no_diff: str | None = None  # why there is no diff


@record
class ProposalNeed:
    """A proposal as the dashboard shows it for a decision, with its diff and its signal."""

    kind: str = "proposal"
    filed: ProposalEntry
    shown: Json
    signal: str | None
    applied_diff: str = ""  # what accepting it changed


class Numbered(NamedTuple):
    """One line of a file, with its line number."""

    number: int
    text: str


@record
class ProblemNeed:
    """A problem in a file, with the lines around it."""

    kind: str = "problem"
    problem: Problem
    lines: list[Numbered]


Need = CardNeed | ProposalNeed | ProblemNeed


def kind_of(entry: Entry, why: Why) -> str:
    if entry.is_asking:
        return "question"
    if entry.status is Status.REVIEW:
        return "review"
    return "approval" if why.code == EventType.NEEDS_APPROVAL else "waiting"


def card_need(page_context: PageContext, entry: Entry) -> CardNeed:
    state, why = page_context.state, page_context.overview.why(entry.id)
    kind, sessions = kind_of(entry, why), entry.card.sessions
    if kind == "question" and sessions and (session := state.session(sessions[-1])):
        return CardNeed(kind=kind, entry=entry, why=why, options=session.options)
    if kind != "review" and why.code != EventType.NOT_LANDED:
        return CardNeed(kind=kind, entry=entry, why=why)
    summary = result_of(state, entry)[0]
    try:
        diff = diff_of(state, entry)
    except Refusal as refusal:
        return CardNeed(kind=kind, entry=entry, why=why, summary=summary, no_diff=str(refusal))
    return CardNeed(kind=kind, entry=entry, why=why, summary=summary, diff=diff)


def proposal_need(page_context: PageContext, filed: ProposalEntry) -> ProposalNeed:
    shown, signal = proposal_json(page_context.state, filed), signal_text(page_context.state, filed)
    applied = applied_diff(page_context.state, filed)
    return ProposalNeed(filed=filed, shown=shown, signal=signal, applied_diff=applied)


def problem_need(page_context: PageContext, problem: Problem) -> ProblemNeed:
    file = page_context.state.snapshot.files.get(problem.path)
    if file is None or file.fault or classify_path(problem.path).role not in _QUOTED:
        return ProblemNeed(problem=problem, lines=[])
    texts = page_context.state.index.content(file).data.decode(errors="replace").splitlines()
    first = max(problem.line - 1 - _CONTEXT_LINES, 0)
    around = enumerate(texts[first : problem.line + _CONTEXT_LINES], first + 1)
    return ProblemNeed(problem=problem, lines=[Numbered(n, text[:300]) for n, text in around])


def _by_kind(page_context: PageContext) -> list[list[Callable[[], Need]]]:
    """Return what waits for the operator, by kind, as functions that each build one page entry.

    An entry can need a diff, so it is built only when it is shown.
    """
    found: dict[str, list[Callable[[], Need]]] = {kind: [] for kind in _ORDER}
    for entry, why in page_context.waiting:
        found[kind_of(entry, why)].append(partial(card_need, page_context, entry))
    found["proposal"] += (
        partial(proposal_need, page_context, each) for each in page_context.proposals
    )
    found["problem"] += (
        partial(problem_need, page_context, each) for each in page_context.problems
    )
    return list(found.values())


def first_needs(page_context: PageContext, count: int) -> list[Need]:
    """Return the first things that wait for the operator, taking one of each kind in turn."""
    in_turns = (each for turn in zip_longest(*_by_kind(page_context)) for each in turn if each)
    return [work_out() for work_out in islice(in_turns, count)]


def need_of_card(page_context: PageContext, entry: Entry) -> Need | None:
    why = page_context.overview.why(entry.id)
    if why.code == WaitReason.PROBLEM and (
        problem := page_context.overview.card_problems.get(entry.id)
    ):
        return problem_need(page_context, problem)
    return card_need(page_context, entry) if why.needs_operator else None


def needs_page(page_context: PageContext, query: Query) -> Context:
    page = page_of([each for kind in _by_kind(page_context) for each in kind], query, _PAGE_SIZE)
    needs = [work_out() for work_out in page.shown]
    return {
        "page": page,
        "needs": needs,
        "notices": page_context.overview.notices()[::-1],
        "most_notices": _PAGE_SIZE,
        "landings": recent_landings(page_context),
    }
