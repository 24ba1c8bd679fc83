"""A flow as a reflection's agent gives it, in the lists that a structured answer can hold.

It is checked by a flow's own rules while the agent can still correct it.
"""

from typing import TYPE_CHECKING

from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.field_types import (
    FlagOrName,
    ListOf,
    Name,
    Nested,
    PathText,
    Text,
    Word,
    key,
    keys_of,
)
from hermit.model.fields.records import record

if TYPE_CHECKING:
    from hermit.model.proposals.proposal import NamedFlow

_MOST_STEPS = 30  # since the operator has to read them all


@record
class ParameterDraft:
    """A parameter of a drafted flow."""

    name: str = key(Word(), "Lower-case letters, digits and `_`.")
    help: str = key(Text(), "What it means.")
    default: str = key(Text(), "Its value if none is given. Without this, it is required.", "")


@record
class StepDraft:
    """A step of a drafted flow. It has only these of a card's keys, so it cannot land by itself."""

    name: str = key(Word(), "A short name, by which other steps wait for this one.")
    parents: tuple[str, ...] = key(ListOf(Word()), "The steps that must be done first.", ())
    title: str = key(Text(), "What is to be done, in a line.", "")
    body: str | None = key(Text(), "The details. Its worker knows little else.", None)
    run: str | None = key(Text(), "A shell command, for a step that needs no agent.", None)
    assignee: str | None = key(Name(), "A profile, or `human`.", None)
    project: str | None = key(Name(), "The project that it works on.", None)
    workspace: str | None = key(PathText(), "`scratch`, `worktree`, or a directory.", None)
    verify: str | None = key(Text(), "A command that must pass before it is done.", None)
    goal: str | None = key(Text(), "What must be true for it to be done.", None)
    review: bool | str = key(FlagOrName(), "True to wait for the operator, or a profile.", False)
    expect: tuple[str, ...] = key(ListOf(Text()), "Files that it must change.", ())
    sources: tuple[str, ...] = key(ListOf(Text()), "Files that its work is made from.", ())
    targets: tuple[str, ...] = key(ListOf(Text()), "Files that it must leave.", ())


@record
class FlowDraft:
    """A flow that a reflection suggests."""

    name: str = key(Name(), "A word or two with dashes, for the command `hermit flow.NAME`.")
    description: str = key(Text(), "What it does, in a line.")
    params: tuple[ParameterDraft, ...] = key(
        ListOf(Nested(ParameterDraft)), "The values that differ from run to run.", ()
    )
    steps: tuple[StepDraft, ...] = key(ListOf(Nested(StepDraft)), "Its steps, as a list.")

    def as_flow(self) -> "NamedFlow":
        """Return the flow that a proposal would save."""
        # A flow's steps are cards, and the card's module imports this one for its `delivers`.
        from hermit.model.flows.flow import Parameter, Step
        from hermit.model.proposals.proposal import NamedFlow

        keys = keys_of(StepDraft).keys() - {"name"}
        return NamedFlow(
            name=self.name,
            description=self.description,
            params={p.name: Parameter(help=p.help, default=p.default) for p in self.params},
            steps={s.name: Step(**{k: getattr(s, k) for k in keys}) for s in self.steps},
        )

    def check(self) -> None:
        """Raise `Refusal`, with what to correct, if this would not make a valid flow's file."""
        flow, where = self.as_flow(), f"in the flow {self.name[:60]}"
        if len(flow.steps) < len(self.steps) or len(flow.params) < len(self.params):
            raise Refusal(f"{where}, two steps or parameters have the same name; give each its own")
        if len(flow.steps) > _MOST_STEPS:
            raise Refusal(f"{where}, there are over {_MOST_STEPS} steps; join some")
        try:
            flow.check()
        except Unreadable as error:
            raise Refusal(f"{where}, {error}") from None
