"""Builds the three cards of a reflection: reflect, judge and triage.

Each card's body holds everything that its worker needs.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hermit.model.board import Board
from hermit.model.cards.card import SCRATCH, Card, Entry
from hermit.model.cards.plans import PIECE_CONTEXT
from hermit.model.cards.powers import power_lines
from hermit.model.fields.time_format import dollars
from hermit.model.proposals.evidence import quotable
from hermit.model.proposals.proposal import Proposal, ProposalEntry
from hermit.model.sessions.answers import AnswerType
from hermit.model.sessions.session import Session
from hermit.model.text import head, one_line, quoted
from hermit.reflection.repeated_jobs import LEAST_REPEATS, Job, flow_behind
from hermit.reflection.triggers import ReflectionTrigger
from hermit.store.layout import MEMORY
from hermit.store.operator_notes import operator_notes
from hermit.store.scan.home_state import HomeState
from hermit.store.yaml.proposal_text import render_values, typed_values
from hermit.workers.invocation import cheap_model_of
from hermit.workers.skills import skills_of

MOST_CANDIDATES = 3
_SESSIONS_PER_TRIGGER = 6
_SESSIONS, _EARLIER, _SKILLS, _PROPOSAL = 12_000, 12_000, 5_000, 7_000  # in characters
_JOBS, _FLOWS, _MOST_JOBS = 9_000, 1_500, 2  # in characters, and how many jobs are shown
_REFLECT = """\
Look for a pattern in the sessions below that a change to this home would end or make cheaper, and
answer with at most {most} candidates. An empty list is a good answer, and the usual one.

Each needs evidence from at least {least} different sessions: words copied exactly from one line
below, without its label. Code looks for each quote in its session, and a judge then reads them.
Give the exact change where you can: `guidance`, `heartbeat`, `routine`, `config`, or the whole
`skill`, for a procedure that is repeated or a skill that keeps being corrected. Give a `signal` by
which code can tell whether it helped. Do not propose an earlier proposal again, in any words."""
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
Decide whether the candidate below is worth the operator's attention. It must recur, have a real
consequence, and offer a concrete change. It must also be new: not an earlier proposal in other
words, whatever became of that, and not already settled by the memory below or by the operator's
words above. Only a proposal that was accepted and did not help may be followed by another way to
the same end. A candidate with no exact change becomes a card once it is accepted, so judge whether
an agent could act on it as written. In doubt, say no."""


def reflecting_profile(board: Board) -> str | None:
    """Return the profile that reflects and distils, or None if it cannot read a brief."""
    name = board.config.reflection.profile or board.config.default_profile
    return None if name in board.profiles and not board.reads_briefs(name) else name


def reflect_card(state: HomeState, triggers: Sequence[ReflectionTrigger]) -> Card:
    """Return the card that asks an agent for candidates, given the triggers' sessions."""
    least = state.board.config.reflection.graduation_min_sessions
    # In turns, newest first, so that one large pattern does not crowd out the rest.
    ranks = range(1, _SESSIONS_PER_TRIGGER + 1)
    shown = [o.sessions[-n] for n in ranks for o in triggers if len(o.sessions) >= n]
    sessions = list({each.id: each for each in shown}.values())
    repeats = [each.repeats for each in triggers if each.repeats][:_MOST_JOBS]
    jobs = "\n\n".join(_jobs_text(each, _JOBS // len(repeats)) for each in repeats)
    parts = {
        "Why you are asked": "\n".join(each.text for each in triggers[:12]),
        "The repeated jobs": jobs,
        "The sessions": _sessions_text(state, sessions, _SESSIONS - len(jobs) * 2 // 3),
        "The skills that they used": _skills_text(state, sessions, _SKILLS - len(jobs) // 3),
        "The flows that exist": _flows_text(state),
        "Earlier proposals": _earlier_text(state.proposals.all(), _EARLIER // 4),
    }
    more = [_OFFER_A_FLOW if repeats else "", _HAS_FLOWS if state.flows else ""]
    task = "\n\n".join([_REFLECT.format(most=MOST_CANDIDATES, least=least), *filter(None, more)])
    return _card(state, "Reflect on the latest sessions", task, parts, AnswerType.CANDIDATES)


def judge_card(state: HomeState, proposal: Proposal, repeats: Sequence[Job]) -> Card:
    """Return the card that asks whether a candidate's evidence shows what it claims.

    For a candidate with a flow, `repeats` are the times that its job was done.
    """
    jobs = _jobs_text(repeats, _JOBS // 2) if repeats else ""
    cited = dict.fromkeys(each.session for each in proposal.evidence)
    sessions = filter(None, map(state.ended_session, cited))
    quotes = (f"{each.session}: {one_line(each.quote, 500)}" for each in proposal.evidence)
    parts = {
        "The claim": head(f"{proposal.title}\n{proposal.problem}", 3000),
        "The evidence": _fitting(quotes, 5000),
        "The job that is said to repeat": jobs,
        "Those sessions": _sessions_text(state, sessions, _SESSIONS - len(jobs)),
    }
    return _card(state, f"Judge: {one_line(proposal.title, 200)}", _JUDGE, parts, AnswerType.RULING)


def triage_card(state: HomeState, proposal: Proposal) -> Card:
    """Return the card that asks whether a candidate is new and worth the operator's time."""
    parts = {
        "The candidate": head(render_values(typed_values(proposal), "").decode(), _PROPOSAL),
        "Earlier proposals": _earlier_text(state.proposals.all(), _EARLIER),
        "The flows that exist": _flows_text(state),
        "The memory": head(operator_notes(state, MEMORY), 3000),
    }
    card = _card(
        state, f"Triage: {one_line(proposal.title, 200)}", _TRIAGE, parts, AnswerType.TRIAGE
    )
    profile = state.board.profiles.get(card.assignee or "")
    cheap = cheap_model_of(profile)
    return replace(card, model=state.board.config.reflection.triage_model or cheap)


def has_seen_all(state: HomeState, triage: Card) -> bool:
    """Return whether a triage card lists all the open proposals that it would list now.

    It does not if a proposal has come since the card was written, which could be a duplicate of the
    card's own candidate.
    """
    listed = _earlier_text(state.proposals.all(), _EARLIER)
    due = (each.id for each in state.proposals.open if f"{each.id} (" in listed)
    return all(f"{id} (" in (triage.body or "") for id in due)


def _card(
    state: HomeState, title: str, task: str, parts: dict[str, str], shape: AnswerType
) -> Card:
    config = state.board.config
    sections = (f"{name}:\n{quoted(text)}" for name, text in parts.items() if text.strip())
    return Card(
        title=title,
        body="\n\n".join([task, *sections]) + "\n",
        assignee=reflecting_profile(state.board),
        workspace=SCRATCH,
        priority=-1,
        delivers=shape,
        failure_limit=1,
        max_runtime=900.0,
        max_cost_usd=min(1.0, config.max_cost_usd),
    )


def _sessions_text(state: HomeState, sessions: Iterable[Session], limit: int) -> str:
    cards = state.board.cards
    return _fitting((_session_text(each, flow_behind(each, cards)) for each in sessions), limit)


def _session_text(session: Session, flow: str | None) -> str:
    facts = [session.card, session.profile, session.source, session.outcome or ""]
    facts += [dollars(session.cost_usd)] if session.cost_usd else []
    facts += [f"a run of the flow {flow}"] if flow else []
    facts += [f"skill {name}" for name in session.skills]
    lines = [f"  {label}: {one_line(text, 500)}" for label, text in quotable(session)]
    # The last are the error and the summary, which must not be the ones to go.
    return "\n".join([f"{session.id} ({', '.join(facts)})", *lines[:-2][:5], *lines[-2:]])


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


def _skills_text(state: HomeState, sessions: Iterable[Session], limit: int) -> str:
    used = {name for session in sessions for name in session.skills}
    skills = (each for each in skills_of(state) if each.name in used)
    return _fitting((f"{each.name}:\n{each.text}" for each in skills), limit)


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
