"""Builds the three cards of a reflection: reflect, judge and triage.

Each card's body holds what its worker needs, apart from what must stay out of git. That is added
to the brief by `workers.briefs.reflection`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hermit.model.board import Board
from hermit.model.cards.card import SCRATCH, Card, Entry
from hermit.model.cards.plans import PIECE_CONTEXT
from hermit.model.cards.powers import power_lines
from hermit.model.fields.time_format import dollars
from hermit.model.proposals.evidence import masked, quotable
from hermit.model.proposals.proposal import CHANGE_KEYS, Proposal, ProposalEntry
from hermit.model.sessions.answers import AnswerType
from hermit.model.sessions.session import Session
from hermit.model.text import head, one_line, quoted
from hermit.proposals.edits import diff_of
from hermit.reflection.present_texts import present_texts, version_of
from hermit.reflection.repeated_jobs import LEAST_REPEATS, Job, flow_behind
from hermit.reflection.triggers import ReflectionTrigger
from hermit.store.scan.home_state import HomeState
from hermit.store.yaml.proposal_text import render_values, typed_values
from hermit.workers.briefs.reflection import CALLS_OF, calls_of
from hermit.workers.invocation import cheap_model_of

MOST_CANDIDATES = 3
LONGEST_DIFF = 24_000  # in characters; triage reads all of it
_SESSIONS_PER_TRIGGER, _SESSIONS_WITH_CALLS, _LIKE_SESSIONS_NAMED = 6, 4, 4
_SESSIONS, _EARLIER, _PROPOSAL = 12_000, 12_000, 7_000  # in characters
_JOBS, _FLOWS, _MOST_JOBS = 9_000, 1_500, 2  # in characters, and how many jobs are shown
_REFLECT = """\
Look for a pattern below that a change to this home would end or make cheaper, and answer with at
most {most} candidates. An empty list is a good answer, and the usual one.

Each needs evidence from at least {least} different sessions: words copied exactly from one line
below, without its label. Code looks for each quote in its session, and a judge then reads them.
Give the exact change where you can: `guidance`, `heartbeat`, `routine`, `config`, or the whole
`skill`, for a procedure that is repeated or a skill that keeps being corrected. A candidate with no
exact change becomes a card for an agent, which is given only its `problem` and evidence.

To change a routine or a skill, start from its present text below. A `body`, `run` or `content` that
you give replaces the old one whole, so keep all of it that is not the problem. Build a new skill
only from the steps that are shown, and invent none.

Give a `signal` if code could tell from later sessions whether it helped, and otherwise leave it
out. Do not propose an earlier proposal again, in any words."""
_OFFER_A_FLOW = """\
Code has counted a job that was done at least three times, and its steps are below. If it really is
one job that will come again, give a `flow`, which the operator then starts with one command. Prefer
that to a skill. Put it in a candidate with the category `capability`, in place of any other change
and of the `signal`. Quote one session from each time. This shows the form, and not the steps:

"flow": {"name": "NAME", "description": "...",
  "params": [{"name": "version", "help": "..."}],
  "steps": [{"name": "notes", "title": "Write the notes for {{version}}", "body": "..."},
            {"name": "tag", "parents": ["notes"], "run": "git tag \\"v$version\\""}]}

- Keep the steps that the job had, with their order, commands, checks and reviews. Invent no
  command. A step with `run` is a shell command, and any other goes to an agent.
- Make a parameter of each value that differed between the times. Write it as {{name}} in `title`,
  `body` and `goal`, and as "$name" in `run` and `verify`, where it must not stand inside single
  quotes. Without a `default` it is required.
- A step's agent will not see these sessions, so put what it needs into `body`.
- A step may also have `assignee`, `project`, `workspace`, `verify`, `goal`, `review`, `expect`,
  `sources` and `targets`. Copy them from the steps below."""
_HAS_FLOWS = """\
These flows exist already, and their runs are meant to repeat. Propose no flow or new skill for the
work that one of them does."""
_JUDGE = """\
Someone claims the pattern below. Each quote is really in its session. Judge only whether the
evidence, read in its context, shows that pattern: not whether the change is a good one. Sessions
that merely share words, or one accident seen twice, show nothing. In doubt, say no."""
_TRIAGE = """\
Decide whether the candidate below is worth the operator's attention. A judge has confirmed its
evidence. It must recur, have a real consequence, and offer a concrete change. A mistake that the
operator had to correct does recur if it would be made again. It must also be new: not an earlier
proposal in other words, whatever became of that, and not something that the operator's standing
instructions or facts already say. If you are shown none of those, there are none.
Only a proposal that was accepted and did not help may be followed by another way to the same end.
In doubt, say no."""
_WITH_A_DIFF = """\
The diff below is exactly what accepting it does. Compare each line that starts with `-` with what
replaces it. If an address, a command, a step or a condition is gone or altered, and the problem
does not call for that, `loses_nothing` is false."""
_WITHOUT_A_DIFF = """\
This candidate has no exact change, so accepting it makes a card, which an agent then works on. It
is concrete if an agent could act on its problem as written, and it loses nothing."""


def reflecting_profile(board: Board) -> str | None:
    """Return the profile that reflects and distils, or None if it cannot read a brief."""
    name = board.config.reflection.profile or board.config.default_profile
    return None if name in board.profiles and not board.reads_briefs(name) else name


def reflect_card(state: HomeState, triggers: Sequence[ReflectionTrigger]) -> Card:
    """Return the card that asks an agent for candidates, given the triggers' sessions."""
    least = state.board.config.reflection.graduation_min_sessions
    # In turns, newest first, so that one large pattern does not crowd out the rest.
    ranks, kinds = range(1, _SESSIONS_PER_TRIGGER + 1), [_alike(o.sessions) for o in triggers]
    shown = [each[-n] for n in ranks for each in kinds if len(each) >= n]
    sessions = list({each.id: each for group in shown for each in group}.values())
    repeats = [each.repeats for each in triggers if each.repeats][:_MOST_JOBS]
    jobs = "\n\n".join(_jobs_text(each, _JOBS // len(repeats)) for each in repeats)
    repeated = [each for o in triggers if o.is_repeated_work for each in o.sessions[-2:]]
    parts = {
        "Why you are asked": "\n".join(each.text for each in triggers[:12]),
        "The repeated jobs": jobs,
        "The sessions": _sessions_text(state, _alike(sessions), _SESSIONS - len(jobs) // 2),
        "The flows that exist": _flows_text(state),
        "Earlier proposals": _earlier_text(state.proposals.all(), _EARLIER // 4),
    }
    task = [
        _REFLECT.format(most=MOST_CANDIDATES, least=least),
        _OFFER_A_FLOW if repeats else "",
        _HAS_FLOWS if state.flows else "",
        _calls_line(state, repeated),
    ]
    body = [*task, *_sections(parts), *present_texts(state, sessions)]
    return _card(state, "Reflect on the latest sessions", body, AnswerType.CANDIDATES)


def judge_card(state: HomeState, proposal: Proposal, repeats: Sequence[Job]) -> Card:
    """Return the card that asks whether a candidate's evidence shows what it claims.

    For a candidate with a flow, `repeats` are the times that its job was done.
    """
    jobs = _jobs_text(repeats, _JOBS // 2) if repeats else ""
    cited = dict.fromkeys(each.session for each in proposal.evidence if not each.is_from_chat)
    sessions = ([each] for each in map(state.ended_session, cited) if each)
    # A message in the chat does not show which routine or skill gave the result that it corrects.
    corrected = diff_of(state, proposal) if any(x.is_from_chat for x in proposal.evidence) else ""
    quotes = (f"{each.session}: {one_line(each.quote, 500)}" for each in proposal.evidence)
    parts = {
        "The claim": head(f"{proposal.title}\n{proposal.problem}", 3000),
        "The evidence": _fitting(quotes, 5000),
        "The job that is said to repeat": jobs,
        "What the correction is said to be about, as a diff": head(corrected, 3000),
        "Those sessions": _sessions_text(state, sessions, _SESSIONS - len(jobs)),
    }
    title = f"Judge: {one_line(proposal.title, 200)}"
    return _card(state, title, [_JUDGE, *_sections(parts)], AnswerType.RULING)


def triage_card(state: HomeState, proposal: Proposal) -> Card:
    """Return the card that asks whether a candidate is new and worth the operator's time."""
    diff, claim = diff_of(state, proposal), typed_values(proposal, without=CHANGE_KEYS)
    parts = {
        "The candidate": head(render_values(claim, "").decode(), _PROPOSAL),
        _diff_heading(diff): diff,
        "Earlier proposals": _earlier_text(state.proposals.all(), _EARLIER),
        "The flows that exist": _flows_text(state),
    }
    body = [_TRIAGE, _WITH_A_DIFF if diff else _WITHOUT_A_DIFF, *_sections(parts)]
    card = _card(state, f"Triage: {one_line(proposal.title, 200)}", body, AnswerType.TRIAGE)
    profile = state.board.profiles.get(card.assignee or "")
    cheap = cheap_model_of(profile)
    return replace(card, model=state.board.config.reflection.triage_model or cheap)


def has_seen_all(state: HomeState, triage: Card, proposal: Proposal) -> bool:
    """Return whether a triage card has the diff and the open proposals that it would have now.

    It does not if the diff's file has been edited since the card was written, or if a proposal has
    come since, which could be a duplicate of the card's own candidate.
    """
    listed, diff = _earlier_text(state.proposals.all(), _EARLIER), diff_of(state, proposal)
    due = [f"{each.id} (" for each in state.proposals.open if f"{each.id} (" in listed]
    due += [_diff_heading(diff)] if diff else []
    return all(mark in (triage.body or "") for mark in due)


def _diff_heading(diff: str) -> str:
    return f"The diff (version {version_of(diff)})"


def _sections(parts: dict[str, str]) -> list[str]:
    return [f"{name}:\n{quoted(text)}" for name, text in parts.items() if text.strip()]


def _card(state: HomeState, title: str, paragraphs: Iterable[str], shape: AnswerType) -> Card:
    config = state.board.config
    return Card(
        title=title,
        body="\n\n".join(filter(None, paragraphs)) + "\n",
        assignee=reflecting_profile(state.board),
        workspace=SCRATCH,
        priority=-1,
        delivers=shape,
        failure_limit=1,
        max_runtime=900.0,
        max_cost_usd=min(1.0, config.max_cost_usd),
    )


def _calls_line(state: HomeState, sessions: Iterable[Session]) -> str:
    """Return the line that adds these sessions' tool calls to the brief, if they made any."""
    ids = [id for id in dict.fromkeys(each.id for each in sessions) if calls_of(state, id)]
    return CALLS_OF + " ".join(ids[:_SESSIONS_WITH_CALLS]) if ids else ""


def _alike(sessions: Iterable[Session]) -> list[list[Session]]:
    """Group the sessions of one source that failed with the same error, apart from numbers and ids.

    Any other session is a group of its own. An error such as `exit 1` says too little, so the
    output must then be the same too. So must any lessons, which would otherwise not be shown.
    """
    groups: dict[object, list[Session]] = {}
    for session in sessions:
        is_bare = len((session.error or "").split()) <= 2
        texts = (session.error, session.summary if is_bare else None, session.sent_back)
        words = (masked(text or "") for text in (*texts, *session.lessons))
        failure = (session.source, session.profile, session.outcome, *words)
        groups.setdefault(failure if session.error else session.id, []).append(session)
    return list(groups.values())


def _sessions_text(state: HomeState, groups: Iterable[Sequence[Session]], limit: int) -> str:
    """Describe the newest session of each group, with how many others were like it."""

    def group_text(group: Sequence[Session]) -> str:
        *others, newest = sorted(group, key=lambda each: each.started_at)
        text = _session_text(state, newest)
        if not others:
            return text
        latest = ", ".join(each.id for each in others[-_LIKE_SESSIONS_NAMED:])
        return (
            f"{text}\n  (This happened {len(group)} times since {others[0].started_at:%Y-%m-%d}. "
            f"These sessions had the same error, apart from numbers and ids: {latest})"
        )

    return _fitting(map(group_text, groups), limit)


def _session_text(state: HomeState, session: Session) -> str:
    facts = [session.card, session.profile, session.source, session.outcome or ""]
    facts += [dollars(session.cost_usd)] if session.cost_usd else []
    flow = flow_behind(session, state.board.cards)
    facts += [f"a run of the flow {flow}"] if flow else []
    facts += [f"skill {name}" for name in session.skills]
    lines = [f"  {label}: {one_line(text, 500)}" for label, text in quotable(session)]
    # The last are the error and the summary, which must not be the ones to go.
    return "\n".join([f"{session.id} ({', '.join(facts)})", *lines[:-2][:12], *lines[-2:]])


def _jobs_text(jobs: Sequence[Job], limit: int) -> str:
    """Describe the steps of the last three times that a job was done, in `limit` characters."""
    shown = list(enumerate(jobs, 1))[-LEAST_REPEATS:]
    share = limit // len(shown)

    def time_text(number: int, job: Job) -> str:
        steps = (_step_text(job, each, share // len(job.steps)) for each in job.steps)
        return head("\n".join([f"Time {number} of {len(jobs)}:", *steps]), share)

    return "\n".join(time_text(*each) for each in shown)


def _step_text(job: Job, step: Entry, length: int) -> str:
    """Describe one step. Its prose is cut to fit about `length` characters, and no command is."""
    card, room = step.card, min(max(length // 4, 80), 800)
    numbers = {each.id: str(number) for number, each in enumerate(job.steps, 1)}
    keys = {
        "after step": ", ".join(numbers[id] for id in card.parents if id in numbers),
        **card.powers,
        "expect": ", ".join(card.expect),
        "body": one_line((card.body or "").partition(PIECE_CONTEXT)[0], room),
        "goal": one_line(card.goal or "", room),
    }
    if session := job.sessions.get(step.id):
        keys[f"summary of the session {session.id}"] = one_line(session.summary or "", room)
    lines = power_lines({name: text for name, text in keys.items() if text})
    title = f"  Step {numbers[step.id]}: {one_line(card.title, 200)}"
    return "\n".join([title, *(f"    {line}" for line in lines)])


def _flows_text(state: HomeState) -> str:
    flows = ((name, each.record) for name, each in state.flows.items())
    lines = (f"{name}: {flow.description or ', '.join(flow.steps)}" for name, flow in flows if flow)
    return _fitting((one_line(line, 150) for line in lines), _FLOWS)


def _earlier_text(proposals: Sequence[ProposalEntry], limit: int) -> str:
    """List earlier proposals in `limit` characters, with shorter lines the more there are."""
    share = max(limit // max(len(proposals), 1), 80)

    def line(filed: ProposalEntry) -> str:
        proposal = filed.proposal
        said = proposal.log[-1].text if proposal.log else None
        state = f"{filed.status}: {one_line(said, 100)}" if said else filed.status
        return one_line(
            f"{filed.id} ({state}) {proposal.title}. {proposal.problem}", min(share, 500)
        )

    return _fitting(map(line, reversed(proposals)), limit)


def _fitting(texts: Iterable[str], limit: int) -> str:
    """Join as many of the texts as fit in `limit` characters, cutting the last one short."""
    kept = []
    for text in texts:
        if limit < 80:
            break
        kept.append(head(text, limit))
        limit -= len(text)
    return "\n".join(kept)
