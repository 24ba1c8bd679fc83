"""Lands a batch of cards: stacks their commits on the base, checks the last, then moves the base.

A card that lands alone is a batch of one, and only then is a failed check the card's own.
`model/rules/batches.py` decides what is tried after a larger batch has failed.
"""

import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hermit.model.cards.events import BLAMELESS, EventType
from hermit.model.errors import Refusal
from hermit.model.sessions.session import Ending
from hermit.model.text import counted
from hermit.projects.git.repo import ORIGIN
from hermit.projects.landing.advancing import advance
from hermit.projects.worktrees.own_work import UnlandedWork
from hermit.projects.worktrees.worktree import base_commit, lock_of
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.workspaces.landing import Candidate, Landing
from hermit.supervisor.workspaces.landing_check import LandingCheck
from hermit.supervisor.workspaces.worktree_steps import holding
from hermit.system.locks import locked

_MOST_TRIES = 5


class _Postponed(Exception):
    """Raised when a card cannot be in this batch, and must wait for a later one."""


def _names_a_file(error: str, stack: list[Candidate]) -> bool:
    """Return whether an error names a file that a card changes, or one of that file's folders."""
    files = (Path(name) for each in stack for name in each.work.files)
    paths = {str(path) for file in files for path in (file, *file.parents[:-1])}
    named = (path for path in paths if path in error)
    return any(re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w-])", error) for path in named)


class BatchLanding:
    """Lands the supervisor's own card, whose worktree the caller has locked, and its batch.

    This ends the other cards' sessions, except those that a stop or the first card leaves open.
    """

    def __init__(self, runtime: SessionRuntime) -> None:
        self._runtime = runtime
        self._first = Landing(runtime.own_session)
        self._project, self._base = self._first.project, self._first.orders.base
        self._target = f"refs/heads/{self._base}"
        # The cards that are still in the batch, each with the lock that it holds on its worktree.
        self._cards = {self._first: ExitStack()}
        self._cards |= {Landing(each): ExitStack() for each in runtime.batched_sessions}
        self._ending: Ending | None = None  # of the first card

    def land(self) -> Ending:
        """Land the batch, retry if the base moves meanwhile, and return the first card's ending."""
        with self._first.locking_project(self._runtime) as lock, ExitStack() as worktree_locks:
            self._prepare_base()
            for card in list(self._cards):
                with self._leaving_out_on_error(card):
                    worktree_locks.push(self._cards[card])
                    self._lock_worktree(card)
                    card.prepare()
            for _ in range(_MOST_TRIES):
                self._try(lock)
                if self._ending:
                    return self._ending
        raise Refusal(f"{self._base} kept moving while the merge was checked; try again")

    def _prepare_base(self) -> None:
        """Make the base from origin's branch of that name if need be, as `git switch` would."""
        base, project = self._base, self._project
        if project.commit(self._target):
            return
        if not project.commit(f"{ORIGIN}/{base}"):
            raise Refusal(f"the project has no local branch {base}; correct `base`")
        project.run("branch", "--quiet", "--track", "--", base, f"{ORIGIN}/{base}")
        made = f"the project had no local branch {base}, so it was made from origin/{base}"
        self._first.session.remark(made)

    def _lock_worktree(self, card: Landing) -> None:
        if card is not self._first:
            lock, busy = lock_of(Path(card.orders.folder)), _Postponed("its worktree is in use")
            self._cards[card].enter_context(locked(lock, busy=busy))

    @contextmanager
    def _leaving_out_on_error(self, card: Landing) -> Iterator[None]:
        """End a card's session if the block fails, so that the other cards go on without it."""
        try:
            yield
        except _Postponed as cause:
            self._leave_out(card, Ending(EventType.POSTPONED, str(cause)))
        except (Refusal, OSError) as error:
            self._leave_out(card, Ending(EventType.SPAWN_FAILED, str(error)))

    def _leave_out(self, card: Landing, ending: Ending) -> None:
        card.session.tool_handler.update(batch=())
        self._end(card, ending)

    def _end(self, card: Landing, ending: Ending) -> None:
        self._cards.pop(card).close()
        if card is self._first:
            self._ending = ending
        else:
            card.session.end(ending)

    def _try(self, lock: int) -> None:
        """Stack, check and land the cards. If the base has moved meanwhile, no card ends."""
        stack = self._stack()
        if self._ending:  # the check would run in the first card's session
            return
        self._record_batch(stack)
        try:
            failure = LandingCheck(self._runtime, stack).run()
        except (Refusal, OSError) as error:
            failure = Ending(EventType.SPAWN_FAILED, str(error))
        try:
            result = failure or self._advance(stack, lock)
        except (Refusal, OSError) as error:
            result = Ending(EventType.SPAWN_FAILED, str(error))
            if not _names_a_file(str(error), stack):  # so a smaller batch would fare no better
                for card in list(self._cards):
                    self._end(card, result)
                return
        if isinstance(result, Ending):
            self._fail(result)
        elif result:
            self._finish(result)

    def _stack(self) -> list[Candidate]:
        """Make each card's commits on top of those before, and leave out the cards that cannot."""
        base, stack = base_commit(self._project, self._base), list[Candidate]()
        records = ""  # that the stack would write, for every card whose branch has its commits
        for card in list(self._cards):
            with self._leaving_out_on_error(card):
                work = card.work(base)
                if ending := card.conflict_or_nothing_to_land(work):
                    self._leave_out(card, ending)
                    continue
                if stack:
                    work = self._work_on(stack[-1].commit, records, card)
                candidate = card.candidate(work)
                records += candidate.records
                stack.append(candidate)
        return stack

    def _work_on(self, top: str, records: str, card: Landing) -> UnlandedWork:
        """Return a card's work on top of the stack, or postpone the card if it does not fit there.

        That is not yet the card's fault, since the cards of the stack may never land.
        """
        if f" {card.orders.branch.records}/" in records:
            raise _Postponed("it shares commits with a card that was ahead of it in its batch")
        work = card.work(top)
        if work.merged.conflicts:
            raise _Postponed("it conflicts with a card that was ahead of it in its batch")
        if work.merged.tree == self._project.tree(work.base):
            raise _Postponed("the cards that were ahead of it in its batch make the same changes")
        return work

    def _record_batch(self, stack: list[Candidate]) -> None:
        """Note in each card's session which cards are checked together, and where the output is."""
        first, *others = sessions = [each.landing.session for each in stack]
        ids = tuple(each.card for each in sessions) if others else ()
        for session in sessions:
            session.tool_handler.update(batch=ids)
        if others:
            first.output.say(f"checking a batch: {', '.join(ids)}")
        for session in others:
            log = f"hermit card.log {shlex.quote(first.card)} --session {first.run.id}"
            session.output.say(f"it is checked in a batch, whose output `{log}` shows")

    def _fail(self, failure: Ending) -> None:
        if failure.outcome in BLAMELESS or len(self._cards) == 1:
            self._end(self._first, failure)
            return
        cause = f"its batch of {counted(len(self._cards), 'card')} is split: {failure.error}"
        for card in list(self._cards):
            self._end(card, Ending(EventType.BATCH_FAILED, cause))

    def _advance(self, checked: list[Candidate], lock: int) -> list[Candidate] | Ending | None:
        """Move the base to the checked stack, and return what has landed.

        Returns None if the batch must be checked again. If the base has only gained changes to the
        home's records, the commits are remade on top of it without another check.
        """
        is_reworded = any(each.landing.is_reworded for each in checked)
        stack = self._remade(checked, checked[0].onto) if is_reworded else checked
        # The home may share this branch, and must not commit to it half-way through.
        with holding(Path(self._first.session.launch.private) / "lock", self._runtime):
            if stop := self._runtime.stop_asked():
                return stop
            base = base_commit(self._project, self._base)
            if base != checked[0].onto:
                is_alike = self._first.differ_only_in_records(checked[0].onto, base)
                stack = self._remade(checked, base) if is_alike else None
            if stack is None:
                return None
            records = {line for each in stack for line in each.records.splitlines(keepends=True)}
            try:
                advance(self._project, self._target, stack[-1].commit, "".join(records), lock)
            except Refusal:
                if self._project.commit(self._target) != base:
                    return None
                raise
        return stack

    def _remade(self, checked: list[Candidate], onto: str) -> list[Candidate] | None:
        """Make the stack's commits again on `onto`. Return None unless they are as checked."""
        stack = []
        for old in checked:
            work = old.landing.work(onto)
            if work.merged.conflicts or work.commits != old.work.commits:
                return None
            if not old.landing.differ_only_in_records(old.commit, work.merged.tree):
                return None
            planned = old.landing.plan(work)
            stack.append(Candidate(old.landing, work, onto, planned, old.landing.write(planned)))
            onto = stack[-1].commit
        return stack

    def _finish(self, landed: list[Candidate]) -> None:
        batch = f", in a batch of {len(landed)}" if len(landed) > 1 else ""
        for card, work, onto, _, commit in landed:
            card.session.tool_handler.update(fork=onto, landed_as=commit)
            card.finish_landed(work, f"{card.how} as {commit[:12]}{batch}")
            self._end(card, Ending(EventType.LANDED))
