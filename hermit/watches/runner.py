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
    def __init__(
        self, survey: HomeState, name: str, watch: Watch, wake: Callable[[], None]
    ) -> None:
        self.watch = watch
        self._home, self._name, self._now = survey.home, name, survey.now
        self._saved = saved_states.stored(self._home, name)
        self._lookout = self._saved.aimed_at(_aim(survey, name, watch))
        self._orders = _orders(survey, name, watch)
        self.source = (
            Follower(name, watch, wake) if watch.stream else Sampler(name, watch, wake, self._home)
        )

    def can_take_on(self, survey: HomeState, watch: Watch) -> bool:
        """Whether this version of its file needs no restart."""
        return _orders(survey, self._name, watch) == self._orders

    def close(self) -> None:
        lookout = self.source.close(self._lookout, self._now)
        with suppress(OSError):  # the home may be gone, and other watches must still be ended
            if self._home.private.is_dir():
                self._keep(lookout)

    def look(self, survey: HomeState, *, may_start: bool) -> None:
        self._now, lookout = survey.now, self._lookout
        if lookout.making:  # the watcher died, or the transaction failed
            is_made = lookout.making in survey.cards.ids
            lookout = _with_card(survey, lookout) if is_made else replace(lookout, making=None)
        self._keep(self.source.look(survey, lookout, may_start=may_start))
        if self._lookout.owes_alert(survey.now):
            self._alert(survey)

    def tell(self, survey: HomeState, transact: Transact) -> datetime | None:
        """Returns when to try again, if time alone holds it back."""
        lookout = self._lookout
        if not lookout.waiting.total:
            return None
        hold = hold_on(survey.board, self.watch, lookout, survey.now)
        if hold and hold.is_loop:
            self._post(survey, self._news(f"No card was made: {hold.cause}."), "loop")
        if hold:
            return hold.until
        said = remarks(self.watch, lookout, survey.now)
        if self.watch.makes is WatchOutput.CARD:
            self._make_card(survey, said, transact)
        else:
            self._post(survey, self._news(*said), f"saw {lookout.waiting.total}")
            self._keep(lookout.having_told(survey.now))
        return None

    def _keep(self, lookout: WatchState) -> None:
        self._lookout = lookout
        if lookout != self._saved:
            saved_states.save(self._home, self._name, lookout)
            self._saved = lookout

    def _news(self, *said: str) -> str:
        """Its first line is all that the board shows."""
        heading = self.watch.title.strip() or f"The watch {self._name}"
        return "\n".join([f"{heading}:", quoted(self._lookout.waiting.text()), *said])

    def _post(self, survey: HomeState, text: str, what: str) -> None:
        lookout = self._lookout
        since = lookout.first_at and lookout.first_at.timestamp()
        key = f"watch {self._name} {lookout.times_told} {since} {what}"
        outbox.post(self._home, Notice(at=survey.now, topic=Topic.WATCH, text=text, key=key))

    def _alert(self, survey: HomeState) -> None:
        lookout, what = self._lookout, "path" if self.watch.path else "command"
        notice = Notice(
            at=survey.now,
            topic=Topic.ALERT,
            text=f"The watch {self._name} keeps failing: its {what} {lookout.trouble}",
            fix="hermit watch.list",
            key=f"failing {self._name} {lookout.aim} {lookout.failing_since}",
        )
        outbox.post(self._home, notice)
        self._keep(replace(lookout, alerted_at=survey.now))

    def _make_card(self, survey: HomeState, said: list[str], transact: Transact) -> None:
        """The lookout names the card before it is committed, so a kill between the two is safe."""
        name, card_id = self._name, new_card_id(self._name)
        origin = " ".join([f"The watch {name} made this card.", *said, _SAW[self.watch.kind]])
        card = self.watch.card(name, origin, self._lookout.waiting.text())

        def make(draft: Draft) -> None:
            cards.create(draft, card, Status.TODO, WATCHER, f"watch:{name}", card_id)

        self._keep(replace(self._lookout, making=card_id))
        transact(make)
        self._keep(_with_card(survey, self._lookout))


def _with_card(survey: HomeState, lookout: WatchState) -> WatchState:
    work = own_work(survey.board, lookout, survey.now)
    chain = lookout.chain + 1 if is_echo(lookout, work) else 1
    return replace(lookout.having_told(survey.now), card=lookout.making, chain=chain)


def _aim(survey: HomeState, name: str, watch: Watch) -> str:
    place = directory_for(survey.board, watch.card(name))
    return sha256(repr((watch.kind, watch.subject, watch.match, place)).encode()).hexdigest()[:16]


def _orders(survey: HomeState, name: str, watch: Watch) -> object:
    """All that its source goes by. A new secret must be hidden from the next line on."""
    secrets = survey.home.root / SECRETS
    profile = survey.board.profiles.get(survey.board.assignee(watch.card(name)))
    variables = profile and (profile.env, profile.pass_env)
    saved_at = secrets.exists() and secrets.stat().st_mtime_ns
    return _aim(survey, name, watch), watch.every, watch.dedupe, variables, saved_at
