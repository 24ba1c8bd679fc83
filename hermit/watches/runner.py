"""One watch at work: what its source sees is kept, and then told once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from hashlib import sha256

from hermit.actions.cards import cards
from hermit.model.cards.events import WATCHER, Status
from hermit.model.ids import new_card_id
from hermit.model.notice import Notice, Topic
from hermit.model.schedules.watch import Watch
from hermit.model.schedules.watch_source import WatchOutput
from hermit.model.text import quoted
from hermit.periodic_job import Transact
from hermit.routines.probe import directory_for
from hermit.store.layout import SECRETS
from hermit.store.local import outbox
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.watches import saved_states
from hermit.watches.sources import Follower, Sampler
from hermit.watches.state import WatchState, hold_on, is_echo, own_work, remarks

_SAW = {
    "stream": "Its command printed this.",
    "poll": "Its command's output changed: - went, + came.",
    "path": "These files changed.",
}


class WatchRunner:
    def __init__(self, state: HomeState, name: str, watch: Watch, wake: Callable[[], None]) -> None:
        self.watch = watch
        self._home, self._name, self._now = state.home, name, state.now
        self._saved = saved_states.stored(self._home, name)
        self._watch_state = self._saved.aimed_at(_aim(state, name, watch))
        self._orders = _orders(state, name, watch)
        self.source = (
            Follower(name, watch, wake) if watch.stream else Sampler(name, watch, wake, self._home)
        )

    def can_take_on(self, state: HomeState, watch: Watch) -> bool:
        """Whether this version of its file needs no restart."""
        return _orders(state, self._name, watch) == self._orders

    def close(self) -> None:
        watch_state = self.source.close(self._watch_state, self._now)
        with suppress(OSError):  # the home may be gone, and other watches must still be ended
            if self._home.private.is_dir():
                self._keep(watch_state)

    def look(self, state: HomeState, *, may_start: bool) -> None:
        self._now, watch_state = state.now, self._watch_state
        if watch_state.making:  # the watcher died, or the transaction failed
            is_made = watch_state.making in state.cards.ids
            watch_state = (
                _with_card(state, watch_state) if is_made else replace(watch_state, making=None)
            )
        self._keep(self.source.look(state, watch_state, may_start=may_start))
        if self._watch_state.owes_alert(state.now):
            self._alert(state)

    def tell(self, state: HomeState, transact: Transact) -> datetime | None:
        """Returns when to try again, if time alone holds it back."""
        watch_state = self._watch_state
        if not watch_state.waiting.total:
            return None
        hold = hold_on(state.board, self.watch, watch_state, state.now)
        if hold and hold.is_loop:
            self._post(state, self._news(f"No card was made: {hold.cause}."), "loop")
        if hold:
            return hold.until
        said = remarks(self.watch, watch_state, state.now)
        if self.watch.makes is WatchOutput.CARD:
            self._make_card(state, said, transact)
        else:
            self._post(state, self._news(*said), f"saw {watch_state.waiting.total}")
            self._keep(watch_state.having_told(state.now))
        return None

    def _keep(self, watch_state: WatchState) -> None:
        self._watch_state = watch_state
        if watch_state != self._saved:
            saved_states.save(self._home, self._name, watch_state)
            self._saved = watch_state

    def _news(self, *said: str) -> str:
        """Its first line is all that the board shows."""
        heading = self.watch.title.strip() or f"The watch {self._name}"
        return "\n".join([f"{heading}:", quoted(self._watch_state.waiting.text()), *said])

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
        self._keep(replace(watch_state, alerted_at=state.now))

    def _make_card(self, state: HomeState, said: list[str], transact: Transact) -> None:
        """The lookout names the card before it is committed, so a kill between the two is safe."""
        name, card_id = self._name, new_card_id(self._name)
        origin = " ".join([f"The watch {name} made this card.", *said, _SAW[self.watch.kind]])
        card = self.watch.card(name, origin, self._watch_state.waiting.text())

        def make(draft: Draft) -> None:
            cards.create(draft, card, Status.TODO, WATCHER, f"watch:{name}", card_id)

        self._keep(replace(self._watch_state, making=card_id))
        transact(make)
        self._keep(_with_card(state, self._watch_state))


def _with_card(state: HomeState, watch_state: WatchState) -> WatchState:
    work = own_work(state.board, watch_state, state.now)
    chain = watch_state.chain + 1 if is_echo(watch_state, work) else 1
    return replace(watch_state.having_told(state.now), card=watch_state.making, chain=chain)


def _aim(state: HomeState, name: str, watch: Watch) -> str:
    place = directory_for(state.board, watch.card(name))
    return sha256(repr((watch.kind, watch.subject, watch.match, place)).encode()).hexdigest()[:16]


def _orders(state: HomeState, name: str, watch: Watch) -> object:
    """All that its source goes by. A new secret must be hidden from the next line on."""
    secrets = state.home.root / SECRETS
    profile = state.board.profiles.get(state.board.assignee(watch.card(name)))
    variables = profile and (profile.env, profile.pass_env)
    saved_at = secrets.exists() and secrets.stat().st_mtime_ns
    return _aim(state, name, watch), watch.every, watch.dedupe, variables, saved_at
