"""Runs one watch: collects the changes that it sees, saves them, and reports each once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from hashlib import sha256

from hermit.actions.cards import cards
from hermit.flows.starting import NotStarted, is_being_edited, request_from, start
from hermit.model.cards.events import WATCHER, Status
from hermit.model.ids import new_card_id
from hermit.model.notice import Notice, Topic
from hermit.model.schedules.watch import Watch
from hermit.model.text import quoted
from hermit.periodic_job import Transact
from hermit.routines.probe import directory_for
from hermit.store.layout import SECRETS
from hermit.store.local import outbox
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.watches import saved_states
from hermit.watches.sources import Follower, Sampler
from hermit.watches.state import WatchState, is_echo, own_work, remarks, report_delay

_INTRODUCTIONS = {
    "stream": "Its command printed this.",
    "poll": "Its command's output changed. Lines with - were removed, and lines with + were added.",
    "path": "These files changed.",
}


class WatchRunner:
    """One running watch, with its source of changes and its saved state."""

    def __init__(self, state: HomeState, name: str, watch: Watch, wake: Callable[[], None]) -> None:
        self.watch = watch
        self._home, self._name, self._now = state.home, name, state.now
        self._saved = saved_states.stored(self._home, name)
        self._watch_state = self._saved.for_target(_target_hash(state, name, watch))
        self._restart_key = _restart_key(state, name, watch)
        self.source = (
            Follower(name, watch, wake) if watch.stream else Sampler(name, watch, wake, self._home)
        )

    def can_update_in_place(self, state: HomeState, watch: Watch) -> bool:
        """Return whether this version of the watch can take effect without a restart."""
        return _restart_key(state, self._name, watch) == self._restart_key

    def close(self) -> None:
        watch_state = self.source.close(self._watch_state, self._now)
        with suppress(OSError):  # the home may be gone, and other watches must still be ended
            if self._home.private.is_dir():
                self._save(watch_state)

    def collect(self, state: HomeState, *, may_start: bool) -> None:
        """Collect the new changes from the source, and send an alert if it keeps failing."""
        self._now, watch_state = state.now, self._watch_state
        if watch_state.making:  # the watcher died, or the transaction failed
            is_made = state.cards.made_as([watch_state.making])
            watch_state = (
                _with_card(state, watch_state) if is_made else replace(watch_state, making=None)
            )
        self._save(self.source.collect(state, watch_state, may_start=may_start))
        if self._watch_state.owes_alert(state.now):
            self._alert(state)

    def report(self, state: HomeState, transact: Transact) -> datetime | None:
        """Report the waiting changes as a notice or a card, unless something delays them.

        Return when to try again if the delay ends at a known time, and otherwise None.
        """
        watch_state = self._watch_state
        if not watch_state.waiting.total or is_being_edited(state, self.watch.flow):
            return None
        hold = report_delay(state.board, self.watch, watch_state, state.now)
        if hold and hold.is_loop:
            self._post(state, self._notice_text(f"No card was made: {hold.cause}."), "loop")
        if hold:
            return hold.until
        notes = remarks(self.watch, watch_state, state.now)
        if self.watch.makes_cards:
            self._make_card(state, notes, transact)
        else:
            self._post(state, self._notice_text(*notes), f"saw {watch_state.waiting.total}")
            self._save(watch_state.after_report(state.now))
        return None

    def _save(self, watch_state: WatchState) -> None:
        """Make this the watch's current state, and save it if it has changed."""
        self._watch_state = watch_state
        if watch_state != self._saved:
            saved_states.save(self._home, self._name, watch_state)
            self._saved = watch_state

    def _notice_text(self, *notes: str) -> str:
        """Return the text of a notice about the waiting changes. The board shows its first line."""
        heading = self.watch.title.strip() or f"The watch {self._name}"
        return "\n".join([f"{heading}:", quoted(self._watch_state.waiting.text()), *notes])

    def _post(self, state: HomeState, text: str, what: str) -> None:
        watch_state = self._watch_state
        since = watch_state.first_at and watch_state.first_at.timestamp()
        key = f"watch {self._name} {watch_state.times_told} {since} {what}"
        outbox.post(self._home, Notice(at=state.now, topic=Topic.WATCH, text=text, key=key))

    def _alert(self, state: HomeState) -> None:
        watch_state, what = self._watch_state, "path" if self.watch.path else "command"
        notice = Notice(
            at=state.now,
            topic=Topic.ALERT,
            text=f"The watch {self._name} keeps failing: its {what} {watch_state.trouble}",
            fix="hermit watch.list",
            key=f"failing {self._name} {watch_state.aim} {watch_state.failing_since}",
        )
        outbox.post(self._home, notice)
        self._save(replace(watch_state, alerted_at=state.now))

    def _make_card(self, state: HomeState, notes: list[str], transact: Transact) -> None:
        """Create a card for the waiting changes.

        The card's id is saved in the watch's state before the card is committed, so a crash between
        the two neither loses the changes nor makes a second card.
        """
        name, card_id = self._name, new_card_id(self._name)
        origin = " ".join(
            [f"The watch {name} made this card.", *notes, _INTRODUCTIONS[self.watch.kind]]
        )
        card = self.watch.card(name, origin, self._watch_state.waiting.text())

        def make(draft: Draft) -> None:
            if self.watch.flow:
                details = {"by": WATCHER, "source": f"watch:{name}", "id": card_id}
                start(draft, request_from(self.watch, card.body, **details))
            else:
                cards.create(draft, card, Status.TODO, WATCHER, f"watch:{name}", card_id)

        self._save(replace(self._watch_state, making=card_id))
        try:
            transact(make)
        except NotStarted as refusal:
            self._post(state, self._notice_text(f"No card was made: {refusal}."), "not started")
            self._save(replace(self._watch_state, making=None).after_report(state.now))
        else:
            self._save(_with_card(state, self._watch_state))


def _with_card(state: HomeState, watch_state: WatchState) -> WatchState:
    """Return the watch's state after the card that it was making has been committed."""
    work = own_work(state.board, watch_state, state.now)
    chain = watch_state.chain + 1 if is_echo(watch_state, work) else 1
    return replace(watch_state.after_report(state.now), card=watch_state.making, chain=chain)


def _target_hash(state: HomeState, name: str, watch: Watch) -> str:
    """Return a hash of what a watch observes: its kind, command or path, filter and directory."""
    place = directory_for(state.board, watch.card(name))
    return sha256(repr((watch.kind, watch.subject, watch.match, place)).encode()).hexdigest()[:16]


def _restart_key(state: HomeState, name: str, watch: Watch) -> object:
    """Return everything whose change means that a watch's source must be restarted.

    That includes the time of the secrets file, since a new secret must be redacted from the next
    line on.
    """
    secrets = state.home.root / SECRETS
    profile = state.board.profiles.get(state.board.assignee(watch.card(name)))
    variables = profile and (profile.env, profile.pass_env)
    saved_at = secrets.exists() and secrets.stat().st_mtime_ns
    return _target_hash(state, name, watch), watch.every, watch.dedupe, variables, saved_at
