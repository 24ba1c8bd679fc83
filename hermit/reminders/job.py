"""The periodic job that sends reminders. It calls no model, so a pause does not hold it."""

from datetime import datetime, timedelta

from hermit.model.cards.events import WATCHER
from hermit.model.fields.time_format import format_time
from hermit.model.notice import Notice, Topic
from hermit.model.schedules.in_words import coming_time_in_words
from hermit.model.schedules.reminder import Reminder
from hermit.model.settings.config import Config
from hermit.periodic_job import NextRun, Transact
from hermit.reminders.reminders import due_at, rewrite
from hermit.store.local import outbox
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft

_LATE = timedelta(minutes=5)
_SENT = "reminded"


class RemindersJob:
    """Sends each reminder that is due, however late, and then deletes it or moves it on."""

    def close(self) -> None:
        """Do nothing, since the job holds no resources."""

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        if state.reminders and any(at <= state.now for at in _times(state).values()):
            transact(_send_due)
            return NextRun(busy=True)  # the next step finds when the next one is due
        return NextRun(min(_times(state).values(), default=None))


def _times(state: HomeState) -> dict[str, datetime]:
    """Return when each reminder is due, by its name, but for those that are being edited."""
    taken = (each for each in state.reminders.values() if each.is_taken)
    return {saved.name: at for saved in taken if (at := due_at(state, saved))}


def _send_due(draft: Draft) -> None:
    """Post the notices, and change the files.

    The notice comes first, and its key keeps it from coming twice if the commit is never made.
    """
    now, zone = draft.now, draft.board.config.zone
    for name, at in _times(draft.state).items():
        saved = draft.state.reminders[name]
        if saved.record is None or at > now:
            continue
        text = f"Reminder: {saved.record.text.strip()}"
        key = f"reminder {name} {format_time(at)} {text}"
        if now - at > _LATE:
            text += f"\n\nIt was due {coming_time_in_words(at, now, zone)}."
        to = _chat_for(saved.record, draft.board.config)
        outbox.post(draft.home, Notice(at=now, topic=Topic.REMINDER, text=text, to=to, key=key))
        if repeated := saved.record.after_sending(now, zone):
            rewrite(draft, saved, repeated, WATCHER, _SENT)
        else:
            draft.write(saved.file.path, None)
            draft.note(_SENT, saved.file.path, WATCHER)


def _chat_for(reminder: Reminder, config: Config) -> str | None:
    """Return the chat that asked for a reminder, unless its service is no longer set up."""
    service = (reminder.chat or "").partition("-")[0]
    return reminder.chat if config.channels and service in config.channels.bots else None
