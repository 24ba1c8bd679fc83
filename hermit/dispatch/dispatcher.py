"""Runs the dispatcher's part of a step: collect ended sessions, then start and move cards."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from hermit.actions.cards.drafted_plans import follow_decisions
from hermit.actions.intake.intake import take_from_git
from hermit.actions.pauses import has_expired, lift_if_expired
from hermit.budget import caps
from hermit.dispatch import profile_pauses
from hermit.dispatch.collection import apply_late_verdict, awaiting_verdict, collect
from hermit.dispatch.role import become_dispatcher, hand_over_if_requested, is_handover_requested
from hermit.dispatch.up_to_date import UpToDateChecks, complete_as_up_to_date
from hermit.flows.fan_out import fan_out
from hermit.model.cards.card import WORKTREE, Entry
from hermit.model.cards.events import WATCHER, EventType, Stage
from hermit.model.cards.transitions import claim_event, lost_session_event
from hermit.model.errors import Refusal
from hermit.model.ids import new_session_id
from hermit.model.rules.drafted_plans import drafts_to_follow
from hermit.model.rules.plan import Plan, make_plan
from hermit.model.rules.probing import mended
from hermit.model.rules.routing import Route
from hermit.model.rules.same_work import is_checked
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Session
from hermit.store.layout import live_session_path
from hermit.store.local.claims import forgotten_claim, remember_claim
from hermit.store.scan.files import Content
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.rendering import render
from hermit.workers.invocation import MissingAgent, UnusableProfile
from hermit.workers.landing_batches import batch_of
from hermit.workers.launching import launch_for
from hermit.workers.standby import Supervisors
from hermit.workers.up_to_date import Verdict, remember_sources

_SETTLING_TIME = 0.5  # for the cards that need no worker, in one transaction


def plan_for(state: HomeState) -> Plan:
    """Return which cards to claim and to move now.

    The plan is empty in a clone that does not dispatch, or every sync would conflict.
    """
    return Plan() if state.board.other_dispatcher else make_plan(state.board, state.now)


def is_due(state: HomeState, plan: Plan) -> bool:
    """Return whether the dispatcher has anything to commit, apart from ended sessions."""
    if state.board.other_dispatcher:
        return False
    unclaimed = state.home_record.dispatcher is None
    if has_expired(state.board, state.now) or is_handover_requested(state) or mended(state.board):
        return True
    if drafts_to_follow(state.board):
        return True
    return bool(
        unclaimed or plan.claims or plan.fan_outs or plan.moves or awaiting_verdict(state.board)
    )


class Dispatcher:
    """Claims the cards that are ready, and hands each to a supervisor."""

    def __init__(self, supervisors: Supervisors, *, only_chat: bool = False) -> None:
        self._supervisors, self._only_chat = supervisors, only_chat
        self.checks = UpToDateChecks()
        self.missing_agent: str | None = None  # the message, if an agent's CLI was not found

    def advance(self, draft: Draft, ended: Sequence[Session], unless_committed: ExitStack) -> None:
        """Collect the `ended` sessions, check the budget, and then claim and move cards.

        The caller must close `unless_committed` after the transaction, however that ends. Closing
        it dismisses the supervisors whose claims were not committed.
        """
        take_from_git(draft)
        if draft.state.home_record.dispatcher is None:
            become_dispatcher(draft, WATCHER)
            draft.seal()
        hand_over_if_requested(draft)
        for session in ended:
            draft.seal()  # one commit for each author; the rest of the step joins the last
            collect(draft, session)
        for entry in [] if draft.board.other_dispatcher else awaiting_verdict(draft.board):
            apply_late_verdict(draft, entry)
        lift_if_expired(draft)
        if not draft.board.other_dispatcher:
            profile_pauses.resume_mended(draft)
            follow_decisions(draft)
        plan = self._plan_within_budget(draft)
        if self._only_chat:
            turns = [id for id in plan.claims if draft.board.cards[id].is_chat]
            plan = Plan(claims=turns, routes=plan.routes)
        verdicts: dict[str, Verdict] = {}
        # The artifacts of a session that was just collected are not on disk until the next step.
        if not (self._only_chat or ended or draft.changed_cards):
            plan, verdicts = self._settle_without_workers(draft, plan)
        for entry in [draft.board.cards[id] for id in plan.claims]:
            if entry.id in verdicts or not is_checked(entry):
                route, verdict = plan.routes[entry.id], verdicts.get(entry.id)
                self.claim(draft, entry, route, unless_committed, verdict)
        for card_id, event in plan.moves.items():
            draft.log(draft.board.cards[card_id], event)

    def _settle_without_workers(self, draft: Draft, plan: Plan) -> tuple[Plan, dict[str, Verdict]]:
        """Fan out the cards with `each`, and complete those that are up to date.

        Returns the plan that then holds, and the verdicts of the cards that were found out of date.
        """
        verdicts: dict[str, Verdict] = {}
        deadline, cards = time.monotonic() + _SETTLING_TIME, draft.board.cards
        while time.monotonic() < deadline:
            has_settled = bool(plan.fan_outs)
            for card_id in plan.fan_outs:
                fan_out(draft, cards[card_id])
            for entry in [cards[id] for id in plan.claims if id not in verdicts]:
                verdict = self.checks.verdict(draft.state, entry) if is_checked(entry) else None
                if verdict and verdict.changes:
                    verdicts[entry.id] = verdict
                elif verdict:
                    complete_as_up_to_date(draft, entry, verdict)
                    has_settled = True
            if not has_settled:
                break
            plan = self._plan_within_budget(draft)
        self.checks.keep_only(plan.claims)
        return plan, verdicts

    def _plan_within_budget(self, draft: Draft) -> Plan:
        plan = plan_for(draft.state)
        if caps.needs_checking(draft.state, plan) and caps.update_budget_pause(draft):
            return plan_for(draft.state)
        return plan

    def claim(
        self,
        draft: Draft,
        entry: Entry,
        route: Route,
        unless_committed: ExitStack,
        verdict: Verdict | None = None,
    ) -> None:
        """Move a card to running/, and arrange for its worker to start after the commit.

        A card that is to land takes the other cards of its batch along. Each has a session of its
        own, and one supervisor runs them all.
        """
        first, *others = (
            batch_of(draft.state, entry) if entry.tally.stage is Stage.LAND else [entry]
        )
        batch = tuple(each.id for each in (first, *others)) if others else ()
        if not (launch := self._log_claim(draft, first, route, verdict, batch)):
            return
        standby = self._supervisors.take()
        unless_committed.callback(standby.dismiss)
        standby.assign(launch)
        claimed = [(first, launch)]
        for other in others:
            if theirs := self._log_claim(draft, other, route, None, batch):
                standby.add_to_batch(theirs)
                claimed.append((other, theirs))
        # In this order: if a claim cannot be remembered, its worker does not start.
        draft.afterwards[:0] = [
            *(partial(remember_claim, draft.home, e, each.session.id) for e, each in claimed),
            partial(standby.send_launches, [each for _, each in claimed]),
        ]
        if launch.budget_state:
            # First of all, or the supervisor could stop its worker for a cap that was just raised.
            draft.afterwards.insert(
                0, partial(caps.tell_supervisors, draft.home, launch.budget_state)
            )

    def _log_claim(
        self,
        draft: Draft,
        entry: Entry,
        route: Route,
        verdict: Verdict | None,
        batch: tuple[str, ...],
    ) -> Launch | None:
        """Record a new session of a card, and return its launch if its worker can be started.

        If it cannot, the session is collected at once as `spawn_failed`.
        """
        if lost := forgotten_claim(draft.home, entry):
            draft.log(entry, replace(lost_session_event(draft.now), source=lost))
            return None
        stage, own = entry.tally.stage, draft.board.worker(entry)
        assert route.profile
        session = Session(
            id=new_session_id(draft.now),
            card=entry.id,
            commit=draft.state.snapshot.head.commit,
            orders=entry.card.landing_digest if stage is Stage.LAND else entry.card.orders_digest,
            fingerprint=verdict.fingerprint if verdict else None,
            outdated=draft.clean(verdict.changes) if verdict and verdict.changes else None,
            profile=route.profile,
            instead_of=own if route.profile != own else None,
            routed_since=route.cause if route.profile != own else None,
            is_probe=route.is_probe,
            stage=stage,
            batch=batch,
            source=entry.source,
            clone=draft.home.clone_id,
            started_at=draft.now,
        )
        in_worktree = draft.board.workspace(entry.card) == WORKTREE
        project = draft.board.project_of(entry.card) if in_worktree else None
        draft.log(entry, claim_event(session, project.name if project else None))
        try:
            launch = launch_for(draft.state, entry, session)
        except Refusal as refusal:
            failed = replace(session, outcome=EventType.SPAWN_FAILED, error=str(refusal))
            if isinstance(refusal, UnusableProfile) and (session.instead_of or session.is_probe):
                failed = replace(failed, outcome=EventType.PROFILE_HALTED)  # not the card's choice
            elif isinstance(refusal, MissingAgent):
                self.missing_agent = str(refusal)
            collect(draft, replace(failed, ended_at=draft.now))
            return None
        if verdict and verdict.sources is not None:
            remember_sources(draft.state, session.id, verdict.sources)
        draft.write(live_session_path(session.id), Content(render(launch.session)))
        draft.board.live[session.id] = launch.session
        return launch
