"""The watcher's duty to `sync.every`. It is the one duty of a clone that does not dispatch."""

import json
import os
from collections.abc import Callable
from datetime import datetime, timedelta

from hermit.model.config import Sync
from hermit.model.forms import to_json
from hermit.model.notice import Notice, Topic
from hermit.routines.duty import Attention, Transact
from hermit.store import outbox, sync_state
from hermit.store.survey import Survey
from hermit.sync.trouble import Cause
from hermit.watcher.errand import Errand

_FIRST_WAIT = 3.0
_ALERT_AFTER = timedelta(minutes=15)
_WHILE_EDITED = 15.0


class Syncer:
    def __init__(self, wake: Callable[[], None], *, until_idle: bool) -> None:
        self._wake, self._until_idle = wake, until_idle
        self._errand: Errand | None = None
        self._next_at: datetime | None = None
        self._tried: str | None = None  # a commit

    def close(self) -> None:
        """One that is under way is bounded, and holds a lock against the next."""

    def catch_up(self, survey: Survey) -> bool:
        """A watcher that was away may have been taken over from, so it asks before it works."""
        if settings := _settings(survey):
            self._start(survey, settings).over.wait(_FIRST_WAIT)
        return settings is not None

    def attend(self, survey: Survey, transact: Transact) -> Attention:
        settings, now = _settings(survey), survey.now
        if not (settings and settings.every):
            return Attention()
        if self._errand and not self._errand.over.is_set():
            return Attention(busy=self._until_idle)
        if self._errand:
            self._conclude(survey, self._errand, settings.every)
        if self._until_idle:
            head, state = survey.snapshot.head.commit, sync_state.stored(survey.home)
            if head in (self._tried, state.tip) and self._next_at:
                return Attention()
        elif self._next_at and now < self._next_at <= now + timedelta(seconds=settings.every):
            return Attention(self._next_at)
        self._start(survey, settings)
        return Attention(busy=self._until_idle)

    def _start(self, survey: Survey, settings: Sync) -> Errand:
        self._tried = survey.snapshot.head.commit
        arguments = [str(survey.home.root), json.dumps(to_json(settings))]
        # With no terminal, git and ssh fail where they would have asked for a password.
        env = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
        self._errand = Errand(
            "hermit.sync.background", arguments, self._wake, env=env, start_new_session=True
        )
        return self._errand

    def _conclude(self, survey: Survey, errand: Errand, every: float) -> None:
        home, now = survey.home, survey.now
        self._errand, state = None, sync_state.stored(home)
        if errand.trouble:
            state = state.failed(Cause.SYNC_FAILED, errand.trouble, "hermit board.sync", now)
            sync_state.save(home, state)
        rest = min(every, _WHILE_EDITED) if state.code == Cause.BEING_EDITED else every
        self._next_at = now + timedelta(seconds=rest)
        is_lasting = state.failing_since and now - state.failing_since >= _ALERT_AFTER
        if is_lasting and not survey.board.other_dispatcher:
            text = (
                f"The home cannot sync, so no pause or card from elsewhere arrives: {state.cause}"
            )
            key = f"sync {now:%F} {state.code}"
            outbox.post(home, Notice(at=now, topic=Topic.ALERT, text=text, fix=state.fix, key=key))


def _settings(survey: Survey) -> Sync | None:
    settings = survey.board.config.sync
    return settings if settings and settings.every and not survey.board.config_edit else None
