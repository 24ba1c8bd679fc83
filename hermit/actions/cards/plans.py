"""Asks an agent to specify a card, split it into pieces, or plan a swarm for it.

The request is an ordinary card, which becomes a parent of the card that is being planned.
"""

from hermit.actions.cards import cards
from hermit.actions.intake.intake import take_card
from hermit.model.cards.card import SCRATCH, WORKTREE, Card, Entry
from hermit.model.cards.events import FINISHED, OPERATOR, Event, EventType, Status
from hermit.model.errors import Refusal, did_you_mean
from hermit.model.sessions.answers import AnswerType
from hermit.model.sessions.expected_answer import cards_left_under
from hermit.model.text import one_line
from hermit.store.transaction.draft import Draft

_VERBS = {
    AnswerType.SPEC: "Specify",
    AnswerType.PIECES: "Decompose",
    AnswerType.SWARM: "Plan a swarm for",
}
_TASKS = {
    AnswerType.SPEC: (
        "Turn the card below from a rough note into a goal, acceptance criteria and exclusions. "
        "Look at what is there first. Keep to what its author meant, and do not do the work."
    ),
    AnswerType.PIECES: (
        "Split the card below into a few pieces, each small enough for one sitting. Pieces run "
        "side by side unless one comes after another, so keep them out of each other's files. "
        "Each must leave the project's checks passing. The card itself runs last, to put them "
        "together, so add no piece for that or for review. Do not do the work."
    ),
    AnswerType.SWARM: (
        "Plan several workers that go at the card below side by side, each from its own angle, "
        "and one verifier that judges their results. The card itself then runs, to make one "
        "result of them. Do not do the work."
    ),
}


def request_plan(
    draft: Draft,
    typed: str,
    shape: AnswerType,
    planner: str | None,
    note: str | None,
    *,
    as_draft: bool = False,
) -> Entry:
    """Add and return a card in which the profile `planner` plans the card that `typed` names.

    With `as_draft`, the plan's pieces will wait in triage/ until that card is approved.
    """
    board = draft.board
    planner = (planner or board.config.default_profile).lower()
    if not board.reads_briefs(planner):
        hint = did_you_mean(planner, filter(board.reads_briefs, board.profiles))
        raise Refusal(f"there is no profile {planner} that can plan{hint}; give --assignee")
    target = _target(draft, typed)
    _require_plannable(draft, target, shape)
    place = board.workspace(target.card)
    plan = Card(
        title=f"{_VERBS[shape]}: {one_line(target.card.title, 200)}",
        body="\n\n".join(filter(None, [_TASKS[shape], cards.read_text(note)])),
        assignee=planner,
        priority=target.card.priority,
        project=board.project_key(target.card),
        workspace=place if place in (SCRATCH, WORKTREE) else target.card.workspace or place,
        base=board.workspace_settings(target.card).base,
        delivers=shape,
        plan_for=target.first_id,
    )
    entry = cards.create(draft, plan, Status.TODO, OPERATOR, drafted=as_draft)
    waits = Event(at=draft.now, event=EventType.LINKED, by=OPERATOR, text=f"waits for {entry.id}")
    draft.log(target, waits, parents=(*target.card.parents, entry.id))
    return entry


def _target(draft: Draft, typed: str) -> Entry:
    """Return the card that `typed` names, or add one if `typed` is several words that name none.

    The new card goes to triage/, so that nothing starts it before it is planned.
    """
    is_id = any(typed.lower() in id.lower() for id in draft.state.cards.ids)
    if is_id or len(typed.split()) < 2:
        return take_card(draft, typed)
    title, _, body = typed.strip().partition("\n")
    fields = cards.read_fields(draft, {"title": title, "body": body.strip() or None})
    return cards.add(draft, Card(**fields), Status.TRIAGE)


def _require_plannable(draft: Draft, target: Entry, shape: AnswerType) -> None:
    board, id = draft.board, target.id
    if obstacle := obstacle_to_plan(target):
        fix = f"approve {id}" if target.tally.awaits_approval else f"move {id} triage"
        raise Refusal(f"{obstacle}; first: hermit card.{fix}")
    for parent in filter(None, map(board.cards.get, target.card.parents)):
        if parent.card.plan_for and parent.status not in FINISHED:
            raise Refusal(f"{id} is being planned already; see `hermit card.why {parent.id}`")
    draft.state.cards.load(draft.state.cards.ids)
    if shape is not AnswerType.SPEC and cards_left_under(board, target) < 2:
        fix = "raise max_created_cards or max_created_depth in state/config.yaml"
        raise Refusal(f"there is no room for more cards under {id}; {fix}")


def obstacle_to_plan(target: Entry) -> str | None:
    """Return why a card cannot be planned now, or None if it can."""
    if target.status in (*FINISHED, Status.REVIEW, Status.RUNNING):
        return f"{target.id} is in {target.status}/, so it cannot be planned"
    if target.tally.awaits_approval:
        return f"{target.id} waits for approval, and its pieces would inherit what it brings"
    return None
