"""The periodic job that fires routines.

Each slot creates one card exactly once, or records why it did not.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from hermit.flows.starting import NotStarted, is_being_edited
from hermit.model.cards.events import WATCHER
from hermit.model.errors import Refusal
from hermit.model.fields.time_format import format_time
from hermit.model.ids import new_card_id
from hermit.model.notice import Notice, Topic
from hermit.model.schedules.routine import Chore, Report, Routine
from hermit.periodic_job import NextRun, Transact
from hermit.routines import cards as making
from hermit.routines import cursors
from hermit.routines.cards import DueRoutine
from hermit.routines.probe import Probe, setting_for
from hermit.routines.slots import Cursor, Slot, SlotResult, due
from hermit.store.layout import FileRole
from hermit.store.local import outbox
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.store.transaction.draft import Draft

_DECLINED = 1
_BRIEFS = ("Morning brief", "Evening brief")  # a brief says which it is, also when it comes late


class Reporter(NamedTuple):
    """The functions with which a routine computes a report and marks it as sent."""

    is_quick: Callable[[HomeState, Report], bool]  # each call caches more of the history
    news_of: Callable[[HomeState, Report], str | None]
    note_told: Callable[[HomeState, Report], None]


class ChoreHandler(NamedTuple):
    """The functions that do one chore, such as reflecting, for a routine."""

    is_quick: Callable[[HomeState], bool]
    start: Callable[[HomeState, Transact], str | None]  # returns its card, if anything was due
    obstacle: Callable[[HomeState], str | None] = lambda state: None  # why it cannot start


Chores = Mapping[Chore, ChoreHandler]


@dataclass
class _Firing:
    """A due slot that is being handled.

    It counts as handled only once the routine's cursor says so.
    """

    job: DueRoutine
    cursor: Cursor
    at: datetime
    precheck: Probe | None = None


class RoutinesJob:
    """The periodic job that runs prechecks, and turns due slots into cards or reports."""

    def __init__(self, wake: Callable[[], None], reporter: Reporter, chores: Chores) -> None:
        """Set up the job with its reports and chores.

        A routine whose chore is not in `chores` waits for a watcher that can do it.
        """
        self._wake, self._reporter, self._chores = wake, reporter, chores
        self._firing: dict[str, _Firing] = {}

    def close(self) -> None:
        for firing in self._firing.values():
            if firing.precheck:
                firing.precheck.stop()
        self._firing.clear()

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        board = state.board
        if state.snapshot.cold:  # on the slow timer
            known = state.committed_names(FileRole.ROUTINE)
            cursors.forget_all_but(state.home, known | state.routines.keys())
        self._drop_withdrawn(state)
        pause, earlier = board.pause(state.now), set(self._firing)
        wake_at = [pause[1].until] if pause else []
        if not (pause or board.config_edit):
            wake_at = [self._check_schedule(state, saved) for saved in state.routines.values()]
        for firing in list(self._firing.values()):
            self._read_precheck(state, firing)
        self._fire(state, transact)
        if earlier - self._firing.keys():
            self._wake()  # the next step finds when their next slots are
        busy = bool(earlier or self._firing)
        return NextRun(min(filter(None, wake_at), default=None), busy)

    def _drop_withdrawn(self, state: HomeState) -> None:
        """Abandon the slot of a routine that was disabled or removed during its precheck."""
        for name, firing in list(self._firing.items()):
            saved = state.routines.get(name)
            if saved is None or (saved.record and not saved.record.enabled):
                del self._firing[name]
                if firing.precheck:
                    firing.precheck.stop()

    def _check_schedule(self, state: HomeState, saved: SavedRecord[Routine]) -> datetime | None:
        """Begin a routine's slot if one is due, and return the time of its next slot."""
        name, routine = saved.name, saved.record
        if routine is None or not saved.is_taken or name in self._firing:
            return None
        if routine.chore and routine.chore not in self._chores:
            return None
        cursor = cursors.current(state, saved, routine)
        if cursor != cursors.stored(state.home, name):
            cursors.save(state.home, name, cursor)
        if not routine.enabled:
            return None
        slot, skipped, upcoming = due(routine, cursor, state.now, state.board.config.zone)
        if skipped and slot:
            # They collapse into the one that fires, so they are no run of misses.
            cursor = replace(cursor.after(skipped), misses=cursor.misses)
        elif skipped:
            cursors.record(state, name, cursor, skipped)
        if slot:
            self._begin(state, _Firing(DueRoutine(name, routine), cursor, slot))
        return upcoming

    def _begin(self, state: HomeState, firing: _Firing) -> None:
        """Start a slot's precheck, or skip the slot if an earlier card is still open."""
        name, routine = firing.job.name, firing.job.routine
        self._firing[name] = firing
        if entry := making.blocking_card(state, name):
            self._end(state, firing, SlotResult.SKIPPED, f"{entry.id} was still in {entry.status}/")
        elif routine.precheck:
            try:
                setting = setting_for(state, firing.job.card)
            except (Refusal, OSError) as error:
                self._end(state, firing, SlotResult.SKIPPED, f"its precheck cannot run: {error}")
            else:
                limit = state.board.config.precheck_timeout
                firing.precheck = Probe(routine.precheck, setting, limit, self._wake)

    def _read_precheck(self, state: HomeState, firing: _Firing) -> None:
        """Act on the exit status of a slot's precheck, if it has ended."""
        finding = firing.precheck and firing.precheck.finding
        if not finding:
            return
        if finding.status == 0:
            firing.job, firing.precheck = firing.job._replace(output=finding.output), None
        elif finding.status == _DECLINED:
            # A script that breaks often exits 1 too, so what it said is shown.
            said = f"its precheck {finding.trouble}" if finding.complained else None
            self._end(state, firing, SlotResult.DECLINED, said)
        else:
            self._end(state, firing, SlotResult.SKIPPED, f"its precheck {finding.trouble}")

    def _end(
        self, state: HomeState, firing: _Firing, result: SlotResult, text: str | None = None
    ) -> None:
        """Record a slot that ends without a card."""
        del self._firing[firing.job.name]
        slot = Slot(at=firing.at, result=result, text=text)
        cursors.record(state, firing.job.name, firing.cursor, slot)

    def _fire(self, state: HomeState, transact: Transact) -> None:
        """Create the card, send the report or do the chore of every slot that is ready."""
        firings = list(self._firing.values())
        batch_waits = any(each.precheck and each.job.routine.batch for each in firings)
        jobs = []
        for firing in firings:
            routine, pending = firing.job.routine, firing.cursor.pending
            if pending and state.cards.made_as([pending.card or ""]):
                # Its transaction failed late, and the next one has finished it.
                del self._firing[firing.job.name]
                continue
            if (
                firing.precheck
                or (routine.batch and batch_waits)
                or is_being_edited(state, routine.flow)
            ):
                continue
            if routine.report:
                self._send_report(state, firing, routine.report)
            elif routine.chore:
                self._do_chore(state, firing, self._chores[routine.chore], transact)
            else:
                jobs.append(firing.job)
        for batch in making.batches(state.board, jobs):
            self._make_card(state, batch, transact)

    def _send_report(self, state: HomeState, firing: _Firing, report: Report) -> None:
        name, routine = firing.job.name, firing.job.routine
        if not self._reporter.is_quick(state, report):
            self._wake()
        elif news := self._reporter.news_of(state, report):
            title, key = routine.title or name, f"report {name} {format_time(firing.at)}"
            text = news if title in _BRIEFS and news.startswith(_BRIEFS) else f"{title}\n\n{news}"
            outbox.post(state.home, Notice(at=state.now, topic=Topic.REPORT, text=text, key=key))
            self._reporter.note_told(state, report)
            self._end(state, firing, SlotResult.REPORTED)
        else:
            self._end(state, firing, SlotResult.DECLINED, "there was nothing to say")

    def _do_chore(
        self, state: HomeState, firing: _Firing, handler: ChoreHandler, transact: Transact
    ) -> None:
        """Start a routine's chore, and record the slot.

        If the watcher is killed between the two, the chore is asked again and finds that nothing is
        due.
        """
        if not handler.is_quick(state):
            self._wake()
        elif card_id := handler.start(state, transact):
            del self._firing[firing.job.name]
            slot = Slot(at=firing.at, result=SlotResult.FIRED, card=card_id)
            cursors.record(state, firing.job.name, firing.cursor, slot)
        else:
            self._end(
                state, firing, SlotResult.DECLINED, handler.obstacle(state) or "nothing was due"
            )

    def _make_card(self, state: HomeState, jobs: list[DueRoutine], transact: Transact) -> None:
        """Create one card for a batch of routines, and record their slots.

        The cursors name the card before it is committed, so a kill between the two is safe.
        """
        firings = [self._firing[job.name] for job in jobs]
        day = firings[0].at.astimezone(state.board.config.zone)
        card_id = new_card_id(f"{jobs[0].name[:19]} {day:%m%d}")
        slots = [self._save_pending(state, firing, card_id) for firing in firings]

        def make(draft: Draft) -> None:
            making.make_card(draft, jobs, WATCHER, card_id)

        try:
            transact(make)
        except NotStarted as refusal:
            self._end(state, firings[0], SlotResult.SKIPPED, str(refusal))
            text, fix = f"The routine {jobs[0].name}: {refusal}", "hermit routine.list"
            key = f"flow {jobs[0].name} {day:%F} {refusal}"
            outbox.post(
                state.home, Notice(at=state.now, topic=Topic.ROUTINE, text=text, fix=fix, key=key)
            )
            return
        for firing, slot in zip(firings, slots, strict=True):
            del self._firing[firing.job.name]
            cursors.record(state, firing.job.name, firing.cursor, slot)

    def _save_pending(self, state: HomeState, firing: _Firing, card_id: str) -> Slot:
        """Save in the cursor which card a slot is about to create, and return that slot."""
        failed = making.failed_cards(state, firing.job.name)
        text = f"{failed[-1].id} had failed" if failed else None
        slot = Slot(at=firing.at, result=SlotResult.FIRED, card=card_id, text=text)
        firing.cursor = replace(firing.cursor, pending=slot)
        cursors.save(state.home, firing.job.name, firing.cursor)
        return slot
