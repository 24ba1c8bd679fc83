"""What the watcher does by the clock, between its steps."""

from collections.abc import Callable, Sequence
from typing import Self

from hermit.channels.conversations import Conversations
from hermit.channels.duty import Channels
from hermit.channels.pings import Pings
from hermit.learning.chores import CHORES
from hermit.learning.reflecting import Reflections
from hermit.learning.retention import Retention
from hermit.learning.signals import Signals
from hermit.reports import computed
from hermit.routines.duty import Attention, Duty, Transact
from hermit.routines.firing import Reporter, Routines
from hermit.routines.heartbeat import Heartbeats
from hermit.routines.watching import Watches
from hermit.store.survey import Survey
from hermit.watcher.publisher import Publisher
from hermit.watcher.syncer import Syncer


class Duties:
    def __init__(self, duties: Sequence[Duty] = (), syncer: Syncer | None = None) -> None:
        self._duties, self._syncer = duties, syncer

    @classmethod
    def all(cls, wake: Callable[[], None], *, until_idle: bool) -> Self:
        reporter = Reporter(computed.is_quick, computed.news_of, computed.note_told)
        routines = Routines(wake, reporter, {} if until_idle else CHORES)
        always: list[Duty] = [routines, Conversations(), Retention(), Signals()]
        always.append(Publisher(wake, until_idle=until_idle))
        lasting: list[Duty] = [Heartbeats(), Reflections(), Watches(wake), Pings()]
        lasting = [] if until_idle else lasting
        # The channels come last, to carry what the others have to say.
        duties = [*always, *lasting, Channels(wake, until_idle=until_idle)]
        return cls(duties, Syncer(wake, until_idle=until_idle))

    def must_sync_first(self, survey: Survey) -> bool:
        """Whether nothing may start yet, since another clone may have taken over."""
        return self._syncer is not None and self._syncer.holds_work(survey)

    def sound_alarm(self, survey: Survey, cause: str) -> None:
        for duty in self._duties:
            if isinstance(duty, Channels) and not survey.board.other_dispatcher:
                duty.sound_alarm(survey, cause)

    def attend(self, survey: Survey, transact: Transact) -> Attention:
        """One that fails does not keep the others from their turn."""
        duties: list[Duty] = [self._syncer] if self._syncer else []
        if survey.board.other_dispatcher:
            self.close()
        else:
            duties += self._duties
        found, failures = [], []
        for duty in duties:
            try:
                found.append(duty.attend(survey, transact))
            except Exception as error:
                failures.append(error)
        if failures:
            raise failures[0]
        wake_at = min(filter(None, (each.wake_at for each in found)), default=None)
        return Attention(wake_at, any(each.busy for each in found))

    def close(self) -> None:
        for duty in self._duties:
            duty.close()
