"""Defines the commands that have an agent plan a card: specify, decompose and swarm."""

from invoke.context import Context

from hermit.tasks.cli.card_output import change_and_print
from hermit.tasks.cli.command import command

_HELP = {
    "id": "The card's id, any unambiguous part of it, or the words of a new card.",
    "assignee": "The profile that plans. Default: `default_profile`.",
    "note": "Anything else that the planner should know.",
}


_DRAFT_HELP = "Leave the pieces in triage/ to edit. Approving the card releases them."


def _ask(
    id: str, shape: str, assignee: str | None, note: str | None, json: bool, as_draft: bool = False
) -> None:
    from hermit.actions.cards.plans import request_plan
    from hermit.model.sessions.answers import AnswerType

    change_and_print(
        lambda draft: request_plan(draft, id, AnswerType(shape), assignee, note, as_draft=as_draft),
        json,
    )


@command(**_HELP)
def specify(
    c: Context, id: str, assignee: str | None = None, note: str | None = None, json: bool = False
) -> None:
    """Have an agent turn a rough card into a goal, acceptance criteria and exclusions."""
    _ask(id, "spec", assignee, note, json)


@command(draft=_DRAFT_HELP, **_HELP)
def decompose(
    c: Context,
    id: str,
    assignee: str | None = None,
    note: str | None = None,
    draft: bool = False,
    json: bool = False,
) -> None:
    """Have an agent split a card into pieces, and run them. The card itself runs last."""
    _ask(id, "pieces", assignee, note, json, draft)


@command(draft=_DRAFT_HELP, **_HELP)
def swarm(
    c: Context,
    id: str,
    assignee: str | None = None,
    note: str | None = None,
    draft: bool = False,
    json: bool = False,
) -> None:
    """Have an agent plan parallel workers and a verifier. The card itself sums them up."""
    _ask(id, "swarm", assignee, note, json, draft)
