"""Applies a planner's answer to the board.

The whole plan is applied in the transaction that completes the planner's card, or none of it is.
"""

from dataclasses import replace

from hermit.actions.cards.planned import PlannedCard, add_plan
from hermit.actions.cards.plans import obstacle_to_plan
from hermit.model.cards.card import SCRATCH, WORKTREE, Card, Entry
from hermit.model.cards.events import HUMAN, OPERATOR, Event, EventType, Stage, Status
from hermit.model.cards.plans import PIECE_CONTEXT
from hermit.model.cards.transitions import hold_event
from hermit.model.errors import Refusal
from hermit.model.rules.permissions import lineage_under, needs_approval
from hermit.model.sessions.answers import AnswerType, Pieces, PlannedTask, Spec, Swarm, read_answer
from hermit.model.sessions.expected_answer import answer_expected_of, target_of
from hermit.model.sessions.session import Session
from hermit.model.text import counted, head, one_line
from hermit.store.transaction.draft import Draft

_CONTEXT_LENGTH = 6000


def with_answer_checked(draft: Draft, entry: Entry, session: Session) -> Session:
    """Return the session, with another outcome if its answer can no longer be applied.

    The supervisor has checked the answer too, but the board may have changed since.
    """
    if session.outcome is not EventType.COMPLETED:
        return session
    if entry.card.plan_for:
        draft.state.cards.load(draft.state.cards.ids)
        target = target_of(draft.board, entry)
        gone = f"{entry.card.plan_for} no longer waits for it"
        if obstacle := obstacle_to_plan(target) if target else gone:
            question = f"the plan was not applied, since {obstacle}. Plan again?"
            return replace(session, outcome=EventType.BLOCKED, question=question)
    try:
        if asked := answer_expected_of(draft.board, entry, session.stage):
            read_answer(asked, session.answer)
    except Refusal as refusal:
        return replace(session, outcome=EventType.PROTOCOL_VIOLATION, error=str(refusal))
    return session


def apply_plan(draft: Draft, plan: Entry, session: Session) -> None:
    """Apply the answer of the planner's card `plan` to the card that it plans for."""
    asked, target = answer_expected_of(draft.board, plan, Stage.WORK), target_of(draft.board, plan)
    if asked is None or target is None:
        return
    applier = _PlanApplier(draft, plan, target, session.profile)
    match answer := read_answer(asked, session.answer):
        case Spec():
            applier.specify(answer)
        case Pieces():
            applier.decompose(answer)
        case Swarm():
            applier.swarm(answer)


class _PlanApplier:
    """Makes the changes of one plan: it edits the planned card, and creates its pieces."""

    def __init__(self, draft: Draft, plan: Entry, target: Entry, planner: str) -> None:
        self._draft, self._plan, self._target, self._planner = draft, plan, target, planner
        self._parents = tuple(each for each in target.card.parents if each != plan.id)
        self._is_draft = bool(plan.tally.created and plan.tally.created.drafted)

    def specify(self, spec: Spec) -> None:
        """Add a goal, acceptance criteria and exclusions to the planned card.

        What the operator wrote stays as it is, above the criteria.
        """
        card = self._target.card
        lists = {"Acceptance criteria": spec.acceptance, "Exclusions": spec.exclusions}
        parts = [(card.body or "").strip()]
        for title, items in lists.items():
            if items:
                parts.append(
                    "\n".join([f"{title}:", *(f"- {one_line(each, 2000)}" for each in items)])
                )
        body = "\n\n".join(filter(None, parts)) + "\n"
        goal = card.goal or one_line(spec.goal, 2000)
        event = self._event(EventType.SPECIFIED, f"by {self._plan.id}")
        self._draft.log(self._target, event, body=body, goal=goal, parents=self._parents)

    def decompose(self, plan: Pieces) -> None:
        pieces = [self._piece(each.name, each, each.after) for each in plan.in_order()]
        self._add(pieces, f"into {counted(len(pieces), 'piece')}")

    def swarm(self, plan: Swarm) -> None:
        workers = [self._piece(f"worker-{n}", task, ()) for n, task in enumerate(plan.workers, 1)]
        names = tuple(each.step for each in workers)
        verifier = self._piece("verifier", plan.verifier, names, AnswerType.VERDICT)
        self._add([*workers, verifier], f"into {counted(len(workers), 'worker')} and a verifier")

    def _add(self, pieces: list[PlannedCard], text: str) -> None:
        """Add the pieces as parents of the planned card, and queue that card if it was held.

        By asking for the plan, the operator has already said that the card is to run. Only a draft
        waits for another approval.
        """
        draft, source = self._draft, "/".join(lineage_under(self._target))
        reasons = [self._needs_approval(each.card) for each in pieces]
        pieces = [
            each._replace(status=Status.TRIAGE) if reason or self._is_draft else each
            for each, reason in zip(pieces, reasons, strict=True)
        ]
        entries = add_plan(draft, pieces, self._planner, source=source, drafted=self._is_draft)
        held = {each.id: reason for each, reason in zip(entries, reasons, strict=True) if reason}
        for card_id, reason in held.items():
            event = replace(hold_event(reason, draft.now), drafted=self._is_draft)
            draft.log(draft.board.cards[card_id], event)
        events = [replace(self._event(EventType.DECOMPOSED, text), drafted=self._is_draft)]
        if self._is_draft:
            waits = f"its plan is a draft, split {text} in triage/; approving releases them"
            also = "".join(f"; {id}: {reason}" for id, reason in held.items())
            events.append(hold_event(waits + also, draft.now))
        elif self._was_held_before_planning():
            events.append(Event(at=draft.now, event=EventType.MOVED, by=OPERATOR, to=Status.TODO))
        draft.log(self._target, *events, parents=(*self._parents, *(each.id for each in entries)))

    def _was_held_before_planning(self) -> bool:
        """Return whether the planned card has been held since before the plan was asked for.

        A card that was held after that stays held.
        """
        tally, asked = self._target.tally, self._plan.tally.created
        held = self._target.status in (Status.TRIAGE, Status.BLOCKED) and not tally.awaits_approval
        return bool(held and tally.arrival and asked and tally.arrival.at <= asked.at)

    def _event(self, kind: EventType, text: str) -> Event:
        return Event(at=self._draft.now, event=kind, by=self._planner, text=text)

    def _piece(
        self,
        name: str,
        task: PlannedTask,
        after: tuple[str, ...],
        delivers: AnswerType | None = None,
    ) -> PlannedCard:
        board, whole = self._draft.board, self._target.card
        own = board.assignee(whole)
        inherited = Card(
            title=one_line(task.title, 300),
            body="\n\n".join(filter(None, [task.body, self._context()])),
            assignee=task.assignee or (own if board.reads_briefs(own) else self._planner),
            parents=() if after else self._parents,
            priority=whole.priority,
            tags=whole.tags,
            not_before=whole.not_before,
            delivers=delivers,
        )
        placed, step = self._placed(inherited, task.project), self._draft.clean(one_line(name, 60))
        return PlannedCard(name, placed, after, details={"step": step})

    def _placed(self, piece: Card, project: str | None) -> Card:
        """Return a piece with its project and workspace, and the settings that go with them.

        A piece in another project cannot land with the whole card, so it is reviewed and landed as
        that card would be. An issue's text must not choose another project to land in unasked.
        """
        board, whole = self._draft.board, self._target.card
        if project and board.projects[project] is not board.project_of(whole):
            piece = replace(piece, project=project, workspace=WORKTREE)
            land = whole.land and not self._target.issue
            return piece if piece.delivers else replace(piece, review=whole.review, land=land)
        settings, place = board.workspace_settings(whole), board.workspace(whole)
        return replace(
            piece,
            project=board.project_key(whole),
            workspace=place if place in (SCRATCH, WORKTREE) else whole.workspace or place,
            verify=None if piece.delivers else settings.verify,
            base=settings.base,
            landing=settings.landing,
            hooks=settings.hooks,
            setup=settings.setup,
            copy=settings.copy,
        )

    def _needs_approval(self, card: Card) -> str | None:
        """Return why a piece needs the operator's approval, or None.

        Only the assignee is checked, since the piece inherits its other powers from the planned
        card.
        """
        board = self._draft.board
        if card.assignee in (HUMAN, board.assignee(self._target.card)):
            return None
        project = board.project_key(self._target.card)
        choice = Card(title=card.title, assignee=card.assignee, project=project)
        return needs_approval(board, choice, self._target, self._planner)

    def _context(self) -> str:
        """Return the text of the whole card, with which each piece's body ends."""
        whole = self._target.card
        text = "\n\n".join(filter(None, [whole.title, whole.body, whole.goal]))
        intro = f"{PIECE_CONTEXT}{self._target.id}. Do only your part. The whole reads:"
        return f"{intro}\n\n{head(text.strip(), _CONTEXT_LENGTH)}\n"
