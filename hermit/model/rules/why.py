"""Explains why a card is where it is, and gives the one command that helps.

The explanations come from the same plan that the dispatcher follows.
"""

import shlex
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from hermit.model.board import Board
from hermit.model.cards.card import WORKTREE, Entry
from hermit.model.cards.events import (
    FAILURES,
    FINISHED,
    OPERATOR,
    QUEUED,
    Event,
    EventType,
    Stage,
    Status,
)
from hermit.model.cards.graph import Roots
from hermit.model.errors import Problem, did_you_mean, nearest
from hermit.model.fields.time_format import local_time, rough_duration
from hermit.model.money.subscription import full_window
from hermit.model.rules.completions import UNCHECKED, UNREAD
from hermit.model.rules.permissions import lineage
from hermit.model.rules.plan import Plan, make_plan
from hermit.model.rules.problems import card_problems
from hermit.model.rules.routing import first_choice, hold_on, model_for, obstacle_to
from hermit.model.rules.waiting import Wait, WaitReason, wait_once_taken
from hermit.model.sessions.session import Session
from hermit.model.text import counted, one_line

NOTHING = "nothing to do"
PULL_REQUEST = "pull_request"  # the code of a card that waits in its pull request
SEE_PULLED = "hermit home.pulled"
DRAFT_AGAIN = "; it is a draft again"  # how the text of such an undo ends
EXTEND = "hermit budget.extend 10"


class Why(NamedTuple):
    """An explanation of a card's or the home's state: a code, the cause in words, and the fix."""

    code: str
    cause: str
    fix: str
    needs_operator: bool = False
    powers: tuple[tuple[str, str], ...] = ()  # the keys that the approval in `fix` binds
    options: tuple[str, ...] = ()  # the answers that a question offers


# What helps when every attempt ends the same way.
_ADVICE = {
    EventType.TIMED_OUT: (
        "split the card, or raise the limit: hermit card.edit {id} --max-runtime TIME"
    ),
    EventType.STALE: "see where it went silent: hermit card.log {id}",
    EventType.PROTOCOL_VIOLATION: "change the profile, not the card: hermit profile.show {profile}",
    EventType.CRASHED: "see its last output: hermit card.log {id}",
}


class Explainer:
    """Explains any card of one board at one moment.

    `stall` is what keeps the watcher from acting at all, if anything does. `on_forge` returns what
    the forge last said of a card's pull request.
    """

    def __init__(
        self,
        board: Board,
        now: datetime,
        stall: Why | None,
        on_forge: Callable[[Entry], Why | None] = lambda entry: None,
    ) -> None:
        self._on_forge = on_forge
        self._board = board
        self._now = now
        self._stall = stall
        self._roots = Roots(board)
        self._by_first_id: dict[str, Entry] | None = None
        self.problems = card_problems(board)

    @cached_property
    def _plan(self) -> Plan:
        return make_plan(self._board, self._now)

    def why(self, card_id: str) -> Why:
        """Explain why the card is in its folder, and what would move it on."""
        if card_id in self.problems:
            return _problem(self.problems[card_id])
        entry = self._board.cards.get(card_id)
        if entry is None:
            cause = "its file is gone; it counts as deleted after 2s"
            return Why(WaitReason.SETTLING, cause, "put the file back to keep it")
        if entry.status not in QUEUED:
            return self._held(entry)
        if entry.session:
            return self._running(entry)
        wait = self._plan.waits.get(card_id)
        if self._stall and wait and wait.reason is WaitReason.SETTLING:
            # Nothing will take the save, so say what the card would wait for after that.
            wait = wait_once_taken(self._board, entry, self._now)
        if wait and not (self._stall and wait.reason in _PASS_BY_THEMSELVES):
            return self._waiting(entry, wait)
        route = self._plan.routes.get(card_id)
        goes = f" with {route.profile}, since {route.cause}" if route and route.cause else ""
        return self._stall or Why("ready", f"it is next, and starts now{goes}", NOTHING)

    def _running(self, entry: Entry) -> Why:
        session = self._board.live.get(entry.session or "")
        if session and session.awaits and not session.outcome:
            return Why("cluster", f"it waits for {session.awaits}", "wait, or see `hermit doctor`")
        if session is None or session.outcome or session.id in self._board.unsupervised:
            return self._stall or Why("collecting", "its worker has ended", NOTHING)
        if session.id in self._board.elsewhere:
            return self._running_elsewhere(entry, session)
        doing = _DOING[session.stage]
        length = rough_duration(self._now - session.started_at)
        cause = f"{session.profile} has been {doing} for {length}"
        if session.instead_of:
            cause += f", in place of {session.instead_of}, since {session.routed_since}"
        if session.batch:
            cause += f", in a batch of {len(session.batch)} ({', '.join(session.batch)})"
        # A batch is checked in the session of its first card.
        first = self._board.cards.get(session.batch[0], entry) if session.batch else entry
        if progress := self._board.live.get(first.session or "", session).progress:
            cause += f": {progress[-1]}"
        return Why("running", cause, f"hermit card.log {shlex.quote(first.id)} --follow")

    def _running_elsewhere(self, entry: Entry, session: Session) -> Why:
        board = self._board
        began = f"{session.profile} began it {rough_duration(self._now - session.started_at)} ago"
        if board.other_dispatcher:
            return Why("running", f"{began}, in another clone", "for news: hermit board.sync")
        cause = f"{began} in the clone that dispatched then, and no outcome has arrived"
        again = f"hermit card.move {shlex.quote(entry.id)} todo"
        return Why("running_elsewhere", cause, f"sync there, or if it is gone: {again}", True)

    def _held(self, entry: Entry) -> Why:
        """Explain a card that is outside the queue: in triage/, blocked/, review/ or finished."""
        id = shlex.quote(entry.id)
        arrival = entry.tally.arrival
        if arrival and arrival.to is not entry.status:
            arrival = None  # moved by hand, and not taken yet
        if entry.status is Status.DONE and entry.is_unlanded:
            return self._unlanded(entry, arrival)
        if entry.satisfies_children and (why := _done_without_a_worker(entry)):
            return why
        if entry.status is Status.DONE or entry.satisfies_children:
            return Why(EventType.COMPLETED, "it is done", NOTHING)
        if entry.status is Status.ARCHIVED:
            return Why(
                EventType.CANCELLED, "it was archived unfinished", f"hermit card.move {id} todo"
            )
        if entry.status is Status.REVIEW:
            return _in_review(entry, arrival)
        if arrival and (why := self._held_by_hermit(entry, arrival)):
            return why
        note = f": {arrival.text}" if arrival and arrival.text else ""
        if entry.status is Status.BLOCKED:
            note += _RESUMES.get(entry.tally.stage, "")
            return Why(EventType.BLOCKED, f"held by you{note}", f"hermit card.unblock {id}", True)
        from_duplicate = bool(arrival and arrival.source and arrival.text)
        cause = f"nothing in triage/ starts by itself{note}"
        return Why("triage", cause, f"hermit card.move {id} todo", from_duplicate)

    def _unlanded(self, entry: Entry, arrival: Event | None) -> Why:
        land = f"hermit card.land {shlex.quote(entry.id)}"
        if entry.lands_next:
            return self._stall or Why(EventType.LANDING, "it is done, and is landed next", NOTHING)
        if entry.waits_on_forge or _was_pushed_by_operator(entry):
            return self._with_pull_request(entry)
        if arrival and arrival.event is EventType.NOT_LANDED:
            return Why(EventType.NOT_LANDED, arrival.text or "", f"mend that, then {land}", True)
        if whole := self._whole_of(entry) or self._later_step(entry):
            return Why(
                EventType.COMPLETED, f"it is done, and lands as a part of {whole.id}", NOTHING
            )
        if entry.card.adds_failing_test:
            fix = f"hermit card.add TITLE --parent {shlex.quote(entry.id)} --workspace worktree"
            cause = "its test fails, and no card is there to fix that"
            return Why(EventType.NOT_LANDED, cause, f"{fix} (to drop it: card.archive)", True)
        cause = f"it is done, and its branch {entry.tally.branch} is not landed"
        return Why(EventType.NOT_LANDED, cause, f"{land} (to drop it instead: card.archive)", True)

    def _with_pull_request(self, entry: Entry) -> Why:
        if said := self._on_forge(entry):
            return said
        if entry.tally.to_push:
            return self._stall or Why(
                EventType.CHECKED, "it is checked, and is pushed next", NOTHING
            )
        return Why(PULL_REQUEST, f"it waits in {entry.tally.pull_request}", NOTHING)

    def _whole_of(self, piece: Entry) -> Entry | None:
        """Return the card that this piece was split from, while that card has yet to land."""
        if self._by_first_id is None:
            self._by_first_id = {each.first_id: each for each in self._board.cards.values()}
        whole = self._by_first_id.get("".join(lineage(piece)[-1:]))
        if whole is None or whole.status is Status.ARCHIVED or piece.id not in whole.card.parents:
            return None
        if not self._board.share_project(whole, piece):
            return None
        return whole if whole.status is not Status.DONE or whole.is_unlanded else None

    def _later_step(self, step: Entry) -> Entry | None:
        """Return the last step of a flow that builds on this one's branch, and has yet to land."""
        board, ids, found = self._board, [step.id], None
        for id in ids if step.flow_run or step.card.adds_failing_test else ():
            for child in (each for each in self._children.get(id, ()) if each.id not in ids):
                ids.append(child.id)
                is_open = child.status not in FINISHED
                is_to_land = is_open or (child.status is Status.DONE and child.is_unlanded)
                has_branch = board.workspace(child.card) == WORKTREE
                if is_to_land and has_branch and board.share_project(child, step):
                    found = child
        return found

    @cached_property
    def _children(self) -> dict[str, list[Entry]]:
        """Return the steps of flows, and the fixes of failing tests, by each parent's id."""
        children: dict[str, list[Entry]] = {}
        tests = {id for id, each in self._board.cards.items() if each.card.adds_failing_test}
        for entry in self._board.cards.values():
            for parent in (id for id in entry.card.parents if entry.flow_run or id in tests):
                children.setdefault(parent, []).append(entry)
        return children

    def _held_by_hermit(self, entry: Entry, arrival: Event) -> Why | None:
        id = shlex.quote(entry.id)
        kind, text = arrival.event, arrival.text or ""
        if entry.tally.awaits_approval:
            cause = text if kind is EventType.NEEDS_APPROVAL else "it has not been approved"
            where = "in that clone: " if approves_elsewhere(self._board) else ""
            powers = tuple(entry.card.powers.items())
            return Why(
                EventType.NEEDS_APPROVAL, cause, f"{where}hermit card.approve {id}", True, powers
            )
        match kind:
            case EventType.BLOCKED if arrival.by != OPERATOR:
                cause = f"{arrival.by} asks: {text}"
                fix = f'hermit card.unblock {id} --reply "ANSWER" (or add `reply:` to the file)'
            case EventType.CONFLICT | EventType.VERIFY_FAILED:
                cause, fix = text, f"once that is done: hermit card.unblock {id}"
            case EventType.PULL_REQUEST_CLOSED:
                cause = text + _RESUMES.get(entry.tally.stage, "")
                fix = f"reopen it there, or hermit card.unblock {id} (to drop it: card.archive)"
            case EventType.REJECTED if arrival.head and entry.tally.pull_request_closed:
                cause = f"it needed another round, and {entry.tally.pull_request} was closed"
                fix = f"hermit card.unblock {id} (to drop it: card.archive)"
            case EventType.REJECTED if arrival.head:
                cause = f"its pull request needs another round: {one_line(text, 600)}"
                fix = f"hermit card.unblock {id}, or mend it yourself in {entry.tally.pull_request}"
            case EventType.REJECTED:
                cause = f"{arrival.by}'s verdict is no: {one_line(text, 600)}"
                fix = f"mend that, then hermit card.unblock {id} (to overrule it: card.complete)"
            case EventType.FAN_OUT_FAILED:
                cause, fix = text, f"mend that, or edit its file; then hermit card.unblock {id}"
            case EventType.GAVE_UP:
                cause, fix = self._gave_up(entry, text)
            case EventType.PROTOCOL_VIOLATION:
                times = counted(entry.tally.violations, "time")
                cause = f"its worker exited {times} without completing or blocking"
                cause += (
                    f": {text}" if entry.card.delivers or entry.tally.stage is Stage.REVIEW else ""
                )
                fix = self._advice(entry, kind)
            case EventType.BLOCK_LOOP_DETECTED if arrival.digest == entry.card.text_digest:
                cause = f"it blocked twice running on the same question: {text}"
                fix = f"rewrite the card; unblocking again won't help: hermit card.edit {id}"
            case EventType.BLOCK_LOOP_DETECTED:
                cause = "it was in a block loop, and has been rewritten since"
                fix = f"hermit card.move {id} todo"
            case EventType.OVER_BUDGET:
                cause, fix = text, f"to let it spend that much again: hermit card.unblock {id}"
            case EventType.UNDONE if entry.status is Status.BLOCKED:
                cause, fix = text, f"hermit card.unblock {id}"
            case EventType.UNDONE if text.endswith(DRAFT_AGAIN):
                return None
            case EventType.REWOUND | EventType.UNDONE | EventType.MERGED:
                cause, fix = text, f"to run it: hermit card.move {id} todo"
            case _:
                return None
        return Why(kind, cause, fix, True)

    def _gave_up(self, entry: Entry, text: str) -> tuple[str, str]:
        """Return the cause and the fix for a card that Hermit has stopped retrying."""
        ended = [
            event
            for event in entry.card.log
            if event.session and (event.event in FAILURES or event.event in _OTHER_ATTEMPTS)
        ]
        attempts = ended[-max(entry.tally.sessions, 1) :]
        errors = [f"{event.event}: {event.text}" for event in attempts]
        cause = f"{text}. " + " ".join(f"({n}) {error}" for n, error in enumerate(errors, 1))
        kinds = {event.event for event in attempts}
        if len(errors) == 1:
            cause = f"its one attempt ended as {errors[0]}"
        elif len(set(errors)) == 1:
            # The error comes early, since a narrow line is cut.
            hint = "" if EventType.TIMED_OUT in kinds else ", so suspect the environment"
            cause = f"{text}, each as {errors[0]}. The errors match{hint}"
        unblock = f"hermit card.unblock {shlex.quote(entry.id)}"
        if len(kinds) == 1 and kinds <= _ADVICE.keys():
            return cause, f"{self._advice(entry, kinds.pop())}; then {unblock}"
        return cause, f"mend the cause, then {unblock}"

    def _advice(self, entry: Entry, kind: EventType) -> str:
        advice = _ADVICE.get(kind, "see its output: hermit card.log {id}")
        return advice.format(id=shlex.quote(entry.id), profile=first_choice(self._board, entry))

    def _waiting(self, entry: Entry, wait: Wait) -> Why:
        board, reason, subject = self._board, wait.reason, wait.subject
        id = shlex.quote(entry.id)
        left = rough_duration(wait.until - self._now) if wait.until else None
        match reason:
            case WaitReason.SETTLING if left:
                return Why(reason, f"{subject} was just saved, and takes effect in {left}", NOTHING)
            case WaitReason.SETTLING:
                cause = f"{subject} is still open for writing, or waits for another file"
                return Why(reason, cause, "let the program that writes it finish")
            case WaitReason.PROBLEM:
                return _problem(board.broken_profiles[subject])
            case WaitReason.WAITING_ON_PARENT:
                return self._on_parent(entry, subject)
            case WaitReason.WAITING_ON_PULL_REQUEST:
                cause = f"it lands once the pull request of {subject} is merged"
                return Why(reason, cause, f"hermit card.why {shlex.quote(subject)}")
            case WaitReason.UNAPPROVED:
                cause = f"a pull brought {subject}, which waits for your approval"
                return Why(reason, cause, SEE_PULLED, True)
            case WaitReason.UNKNOWN_ASSIGNEE:
                cause = f"there is no profile {subject}{did_you_mean(subject, board.profiles)}"
                guess = nearest(subject, board.profiles, cutoff=0) or "PROFILE"
                return Why(reason, cause, f"hermit card.assign {id} {guess}", True)
            case WaitReason.UNKNOWN_REVIEWER:
                able = list(filter(board.reads_briefs, board.profiles))
                cause = (
                    f"there is no profile {subject} that can review{did_you_mean(subject, able)}"
                )
                guess = nearest(subject, able, cutoff=0) or "PROFILE"
                return Why(reason, cause, f"hermit card.edit {id} --review {guess}", True)
            case WaitReason.NO_PROJECT if board.projects:
                cause = "it works in a worktree, and names no project, and there is no default"
                fix = f"hermit card.edit {id} --project {next(iter(board.projects))}"
                return Why(reason, cause, fix, True)
            case WaitReason.NO_PROJECT:
                cause = "it works in a worktree, and the home has no project"
                return Why(reason, cause, "add `project: DIRECTORY` to state/config.yaml", True)
            case WaitReason.LANDING_BUSY:
                return Why(reason, self._behind_landing(entry, subject), NOTHING)
            case WaitReason.NOT_BEFORE if wait.until:
                cause = f"not before {local_time(wait.until, board.config.zone)}, in {left}"
                return Why(reason, cause, f"to start it now: hermit card.edit {id} --not-before ''")
            case WaitReason.WAITING_ON_HUMAN:
                return Why(reason, "it is yours to do", f"hermit card.complete {id}", True)
            case WaitReason.OVER_BUDGET:
                cause = f"its sessions have cost ${entry.tally.cost_usd:.2f}, which is its limit"
                return Why(reason, cause, f"hermit card.edit {id} --max-cost-usd AMOUNT", True)
            case WaitReason.STOPPING:
                return Why(reason, "its last worker is still being ended", NOTHING)
            case WaitReason.RETRY_DELAY:
                last = next(event for event in reversed(entry.card.log) if event.session)
                cause = f"{last.text}; it is retried in {left}, and the retry is told why"
                return Why(last.event, cause, self._advice(entry, last.event))
            case WaitReason.PAUSED:
                return paused(board, subject, self._now)
            case WaitReason.PROFILE_HALTED | WaitReason.RATE_LIMITED | WaitReason.MAX_UTILIZATION:
                return self._unstaffed(entry, subject)
            case WaitReason.OTHER_DISPATCHER:
                return other_dispatcher(board, self._now)
            case WaitReason.SAME_WORK:
                cause = f"{subject} is doing the same work, after which this may be up to date"
                return Why(reason, cause, NOTHING)
            case WaitReason.WORKSPACE_BUSY:
                return Why(reason, f"{subject} is working in the same directory", NOTHING)
        limit = board.profiles[subject].max_workers if subject else board.config.max_workers
        file = f"state/profiles/{subject}.yaml" if subject else "state/config.yaml"
        cause = f"it waits for a free worker (max_workers is {limit})"
        return Why(WaitReason.AT_CAPACITY, cause, f"wait, or raise max_workers in {file}")

    def _behind_landing(self, entry: Entry, ahead: str) -> str:
        """Explain that a card waits to land, since the card `ahead` has the landings' slot."""
        landing = next((each for each in self._board.live.values() if each.card == ahead), None)
        if landing is None:
            cause = f"it lands in one batch with {ahead}, which is next, or in a later one"
        elif landing.batch:
            cause = f"it waits for a later batch, while the batch of {landing.batch[0]} is landed"
        else:
            cause = f"it waits for a later batch, while {ahead} is landed"
        if failed := entry.tally.failed_batch:
            cause += f"; its last batch, of {len(failed)}, failed and is checked again in parts"
        return cause

    def _unstaffed(self, entry: Entry, name: str) -> Why:
        """Explain that the profile `name` cannot take a card, and why no fallback of it does."""
        board, now, own = self._board, self._now, self._board.worker(entry)
        pause = board.profile_pauses.get(name)
        if pause and pause.holds(now):
            why = profile_paused(board, name, now)
        else:
            used_up = share_used_up(board, name, now, model_for(board, entry, name))
            assert used_up
            why = used_up
        cause, fix = why.cause, why.fix
        for other in board.profiles[name].fallback if name in board.profiles else ():
            if obstacle := obstacle_to(board, own, other):
                cause += f". Its fallback {other} {obstacle}"
                can_take = board.reads_briefs(other) and entry.tally.stage is Stage.WORK
                assign = f"hermit card.assign {shlex.quote(entry.id)} {other}"
                fix = f"{why.fix}; or to let {other} have this card: {assign}" if can_take else fix
            elif other != name and (hold := hold_on(board, entry, other, now)):
                cause += f". Its fallback {hold}"
        return why._replace(cause=cause, fix=fix)

    def _on_parent(self, entry: Entry, parent_id: str) -> Why:
        root_id = self._roots.of(parent_id)
        root = self._board.cards.get(root_id)
        cause = f"waits for {parent_id}"
        if root_id != parent_id:
            cause += f", and through it for {root_id}"
        if root_id in self.problems:
            state = "has a problem"
        elif root and root.status is Status.ARCHIVED:
            if root_id == parent_id:
                unlink = f"hermit card.unlink {shlex.quote(entry.id)} {shlex.quote(parent_id)}"
                return Why(
                    WaitReason.WAITING_ON_PARENT, f"{cause}, which was cancelled", unlink, True
                )
            state = "was cancelled"
        else:
            state = f"is in {root.status}/" if root else "is being saved"
        fix = f"hermit card.why {shlex.quote(root_id)}"
        return Why(WaitReason.WAITING_ON_PARENT, f"{cause}, which {state}", fix)


_RESUMES = {
    Stage.REVIEW: ". Unblocked, it goes to its reviewer; with a reply, to its worker",
    Stage.LAND: ". Unblocked, it is landed; with a reply, it goes to its worker",
}
_DOING = {Stage.WORK: "on it", Stage.REVIEW: "reviewing it", Stage.LAND: "landing it"}
_OTHER_ATTEMPTS = {EventType.PROTOCOL_VIOLATION, EventType.BLOCKED, EventType.CONFLICT}
# A running watcher ends these waits. If none is running, that is reported as the cause instead.
_PASS_BY_THEMSELVES = {
    WaitReason.SETTLING,
    WaitReason.STOPPING,
    WaitReason.AT_CAPACITY,
    WaitReason.WORKSPACE_BUSY,
    WaitReason.SAME_WORK,
    WaitReason.LANDING_BUSY,
}


def _done_without_a_worker(entry: Entry) -> Why | None:
    """Explain a finished card that was up to date or has fanned out, or return None."""
    done = next((each for each in reversed(entry.card.log) if each.to is Status.DONE), None)
    if done and done.event is EventType.UP_TO_DATE:
        fix = f"to run it anyway: hermit card.move {shlex.quote(entry.id)} todo --force"
        return Why(done.event, f"no worker was needed: {done.text}", fix)
    if done and done.event is EventType.FANNED_OUT:
        return Why(done.event, f"it has fanned out {done.text}", NOTHING)
    return None


def _in_review(entry: Entry, arrival: Event | None) -> Why:
    id, cause = shlex.quote(entry.id), "it waits for your approval"
    if arrival and arrival.text in (UNREAD, UNCHECKED):
        again = f"(or, to run it again: hermit card.move {id} todo)"
        return Why("review", arrival.text or "", f"hermit card.approve {id} {again}", True)
    if arrival and arrival.event is EventType.REJECTED:
        rounds, text = counted(entry.tally.rejections, "round"), one_line(arrival.text or "", 600)
        cause = f"{arrival.by} does not pass it, after {rounds}: {text}"
    elif arrival and arrival.event is EventType.REVIEWED:
        cause = f"{arrival.by} has passed it, and {cause}"
    others = "card.diff shows it, card.reject sends it back"
    return Why("review", cause, f"hermit card.approve {id} ({others})", True)


def _problem(problem: Problem) -> Why:
    fix = f"open {problem.path} at line {problem.line}, then: hermit board.check"
    return Why(WaitReason.PROBLEM, str(problem), fix, True)


def no_watcher(root: str) -> Why:
    """Explain that nothing starts because no watcher is running in the home at `root`."""
    return Why("no_watcher", f"no watcher is running in {root}", "hermit watcher.start")


def other_dispatcher(board: Board, now: datetime) -> Why:
    """Explain that another clone starts the work, and how to take over from it."""
    cause = f"another clone, on {board.other_dispatcher}, starts the work"
    cause += f"; this is {board.root}, which {_freshness(board, now)}"
    fix = "to work from here instead: hermit home.takeover"
    if board.copy_of:
        cause = f"this home is a copy of {board.copy_of}, so {cause}"
        fix = "if the original is gone for good: hermit home.takeover --force"
    if board.copy_of == board.root:
        cause = "this home was restored or copied here, and may lack work that has run since"
    if board.awaits_handover:
        cause += "; the takeover waits for that clone to stand down"
        fix = "sync there and then here, or if it is gone: hermit home.takeover --force"
    return Why(WaitReason.OTHER_DISPATCHER, cause, fix)


def approves_elsewhere(board: Board) -> bool:
    """Return whether the clone that dispatches would hold a card again that was approved here."""
    return bool(board.other_dispatcher) and not board.config.trusts_pulls


def _freshness(board: Board, now: datetime) -> str:
    if board.synced_at is None:
        return "has never run `hermit board.sync`"
    return f"last synced {rough_duration(now - board.synced_at)} ago"


def unapproved(paths: list[str]) -> Why:
    """Explain that the pulled changes to these files wait for approval."""
    more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    cause = f"a pull changed {paths[0]}{more}, and that is not in force until you approve it"
    return Why(WaitReason.UNAPPROVED, cause, SEE_PULLED, True)


def paused(board: Board, authority: str, now: datetime) -> Why:
    """Explain the pause that `authority`, such as the operator or the budget, put on the home."""
    pause = board.pauses[authority]
    cause = f"{board.root} is paused by {authority}"
    if pause.until:
        cause += f" for another {rough_duration(pause.until - now)}"
    if pause.is_misdated(now):
        cause += ", because the clock has been set back since"
    if pause.reason:
        cause += f": {pause.reason}"
    fix = "hermit resume" if authority == OPERATOR else f"delete {authority} in state/pauses/"
    if pause.event is EventType.OVER_BUDGET:
        fix = f"wait, or to spend more: {EXTEND}"
    return Why(WaitReason.PAUSED, cause, fix)


def profile_paused(board: Board, name: str, now: datetime) -> Why:
    """Explain that a profile is rate-limited or halted."""
    pause = board.profile_pauses[name]
    resume = f"hermit profile.resume {shlex.quote(name)}"
    if pause.event is EventType.RATE_LIMITED and pause.until:
        left = rough_duration(pause.until - now)
        cause = f"{name} is rate-limited for another {left}: {pause.reason}"
        return Why(WaitReason.RATE_LIMITED, cause, f"wait, or to try now: {resume}")
    cause = f"{name} is halted: {pause.reason or 'no reason given'}"
    fix = f"mend that, then {resume}"
    if pause.probe_at:
        fix = f"mend that; Hermit tries again within an hour, or at once with {resume}"
    return Why(WaitReason.PROFILE_HALTED, cause, fix)


def share_used_up(board: Board, name: str, now: datetime, model: str | None) -> Why | None:
    """Explain that a profile has used its share of a subscription, or return None if not."""
    window = full_window(board, name, now, model)
    if window is None:
        return None
    cards = f"card on {window.model}" if window.model else "card"
    cause = (
        f"{name} starts no {cards} for {rough_duration(window.resets_at - now)}: its "
        f"subscription's {window.name} limit is {window.used:.0%} used"
    )
    if window.used >= 1:
        return Why(WaitReason.MAX_UTILIZATION, cause, "wait, or give the profile a `fallback`")
    cause += ", and the rest is kept for you"
    return Why(WaitReason.MAX_UTILIZATION, cause, "wait, or raise budget.max_utilization")


def _was_pushed_by_operator(entry: Entry) -> bool:
    """Return whether the operator has put a card in a pull request, and it has not run since."""
    marks = (EventType.PUSHED, EventType.CLAIMED)
    last = next((each for each in reversed(entry.card.log) if each.event in marks), None)
    return last is not None and last.by == OPERATOR
