"""The structured answers of a reflection, and of the two gates that a model judges.

The descriptions of the keys are shown to the model. Hermit validates each answer before using it.
"""

from hermit.model.fields.arguments import JsonText
from hermit.model.fields.field_types import Flag, ListOf, Name, Nested, Text, Word, key
from hermit.model.fields.records import record
from hermit.model.proposals.flow_draft import FlowDraft


@record
class Citation:
    """A quote from a session, which a reflection gives as evidence."""

    session: str = key(Word(), "A session's id.")
    quote: str = key(Text(), "Words from that session, copied exactly.")


@record
class SkillText:
    """A skill that a reflection suggests: its name and its SKILL.md."""

    name: str = key(Name(), "A few words with dashes. A skill of that name is replaced.")
    content: str = key(Text(), "The whole SKILL.md, with `name` and `description` as front matter.")


@record
class CandidateChange:
    """The keys of a proposal that any model may fill in."""

    title: str = key(Text(), "What is proposed, in a line.")
    problem: str = key(Text(), "What is wrong or wanted today, and what that costs.")
    routine: str | None = key(
        JsonText(),
        "A JSON object: `name`, `schedule` (cron) or `every`, `body` or `run`. To change one, "
        "give its `name` and only the keys that change. A null removes that key, and "
        "`enabled: false` switches the routine off.",
        None,
    )
    config: str | None = key(
        JsonText(), 'A JSON object of settings, such as {"budget.daily_usd": 10}.', None
    )


@record
class Candidate(CandidateChange):
    """An improvement that a reflection suggests. It becomes a proposal if it passes the gates."""

    category: str = key(Name(), "improvement, routine, capability, guardrail or bug.")
    evidence: tuple[Citation, ...] = key(ListOf(Nested(Citation)), "Where the pattern shows.", ())
    chat_messages: tuple[str, ...] = key(
        ListOf(Word()), "The ids of the chat's messages in which it shows, without their text.", ()
    )
    guidance: str | None = key(
        Text(), "Lines to add to OPERATOR.md, which every worker reads.", None
    )
    heartbeat: str | None = key(Text(), "Lines to add to the heartbeat's checklist.", None)
    skill: SkillText | None = key(Nested(SkillText), "For a procedure that is repeated.", None)
    flow: FlowDraft | None = key(Nested(FlowDraft), "For a job that was done three times.", None)
    signal: str | None = key(
        JsonText(),
        "A JSON object: `measure` (cost, failure_rate, duration, sent_back, or error with `error`: "
        "WORDS), `sessions` (how many to wait for), and perhaps `source` (such as routine:NAME), "
        "`profile` or `card` to narrow it.",
        None,
    )


@record
class Candidates:
    """The answer of a reflection: all that it suggests."""

    candidates: tuple[Candidate, ...] = key(ListOf(Nested(Candidate)), "The best first.", ())


@record
class EvidenceVerdict:
    """A model's judgement of whether a candidate's evidence shows what it claims."""

    shows_pattern: bool = key(Flag(), "True only if the evidence shows what is claimed.")
    reasons: str = key(Text(), "Why, in a sentence or two.")

    @property
    def objection(self) -> str | None:
        """Return why the candidate is rejected, or None if it passed."""
        return None if self.shows_pattern else f"the evidence does not show it: {self.reasons}"


@record
class TriageVerdict:
    """A model's judgement of whether a candidate is worth proposing to the operator."""

    recurs: bool = key(Flag(), "It will happen again unless something changes.")
    has_consequence: bool = key(Flag(), "It costs real time, money or trust.")
    is_concrete: bool = key(Flag(), "There is a definite change to say yes to.")
    is_new: bool = key(Flag(), "No earlier proposal, memory or guidance covers it, in any words.")
    loses_nothing: bool = key(
        Flag(), "The diff drops or alters nothing that the problem does not call for."
    )
    reasons: str = key(Text(), "Why, in a sentence or two. Name what covers it, if anything does.")

    @property
    def objection(self) -> str | None:
        """Return why the candidate is rejected, or None if it passed."""
        faults = {
            "it is not new": self.is_new,
            "it does not recur": self.recurs,
            "it has no real consequence": self.has_consequence,
            "it has no concrete change": self.is_concrete,
            "its change loses something": self.loses_nothing,
        }
        found = [fault for fault, passed in faults.items() if not passed]
        return f"{', and '.join(found)}: {self.reasons}" if found else None
