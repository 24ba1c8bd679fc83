"""Completes the cards that are up to date, in place of starting their workers."""

from collections.abc import Collection
from threading import Thread

from hermit.model.cards.card import Entry
from hermit.model.sessions.fingerprint import LastResult
from hermit.model.sessions.session import Session
from hermit.store.layout import result_path
from hermit.store.scan.files import Content
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.rendering import render
from hermit.workers.up_to_date import Check, Verdict, completion

_PATIENCE = 0.05  # most checks take less, and then their card is settled in the same step


class _RunningCheck(Thread):
    """A check in a thread of its own, so that hashing large files does not hold up the watcher."""

    def __init__(self, state: HomeState, entry: Entry) -> None:
        super().__init__(daemon=True)
        self.card, self._check, self._runs = entry.card, Check(state, entry), state.home.runs
        self.verdict: Verdict | None = None
        self.is_late = False

    def run(self) -> None:
        verdict = Verdict("its check against its last success failed")
        try:
            verdict = self._check.verdict()
        finally:
            self.verdict = verdict
            if self.is_late:
                self._runs.wake_watcher()


class UpToDateChecks:
    """The checks of the cards that are about to start."""

    def __init__(self) -> None:
        self._running: dict[str, _RunningCheck] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def verdict(self, state: HomeState, entry: Entry) -> Verdict | None:
        """Return a card's verdict, or None while its check goes on. A verdict is given once."""
        check = self._running.get(entry.id)
        if check is None or check.card != entry.card:
            check = self._running[entry.id] = _RunningCheck(state, entry)
            check.start()
            check.join(_PATIENCE)
            check.is_late = True
        if verdict := check.verdict:
            del self._running[entry.id]
        return verdict

    def keep_only(self, card_ids: Collection[str]) -> None:
        """Forget the checks of all other cards, whose files may change before they can start."""
        self._running = {id: check for id, check in self._running.items() if id in card_ids}


def complete_as_up_to_date(draft: Draft, entry: Entry, verdict: Verdict) -> None:
    """Move a card to done/, with the result of its last success."""
    event, parents = completion(entry, verdict, draft.now)
    draft.log(entry, event, parents=parents)


def record_result(draft: Draft, entry: Entry, session: Session) -> None:
    """Record a completed session as the last result of its work, if it has a fingerprint."""
    if session.fingerprint:
        last = LastResult(card=entry.id, session=session.id)
        draft.write(result_path(session.fingerprint.work), Content(render(last)))
