"""The actions that add and change a reminder, whoever asks for them."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hermit.actions import named_files
from hermit.actions.intake.intake import take_file
from hermit.actions.settings import require_no_secret
from hermit.model.cards.events import OPERATOR, EventType
from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.field_types import keys_of
from hermit.model.fields.future_times import is_time_of_day, read_future_time
from hermit.model.fields.records import record
from hermit.model.fields.time_format import local_time
from hermit.model.ids import new_card_id
from hermit.model.schedules.reminder import Reminder
from hermit.store.layout import REMINDERS
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.store.transaction.draft import Draft
from hermit.store.yaml import splice
from hermit.store.yaml.proposal_text import typed_values
from hermit.store.yaml.reading import read_argument, read_record
from hermit.store.yaml.tree import load

MOST_REMINDERS = 500


@record
class ReminderRequest:
    """The keys of a reminder as someone typed them. A key that is None was not given."""

    asked_at: datetime  # `in 20m` counts from then
    text: str | None = None
    at: str | None = None
    every: str | None = None
    schedule: str | None = None
    chat: str | None = None  # the one that asks, if it is on a chat service

    def applied_to(self, reminder: Reminder, state: HomeState) -> Reminder:
        """Return a reminder with the given keys replaced. `every: never` ends the repeats."""
        zone = state.board.config.zone
        if self.schedule and (self.at or self.every):
            raise Refusal("a `schedule` takes the place of `at` and `every`; give only one of them")
        if self.text is not None:
            reminder = replace(reminder, text=self.text.strip())
        if self.schedule:
            schedule = read_argument(Reminder, "schedule", self.schedule, zone)
            return replace(reminder, schedule=schedule, since=state.now, at=None, every=None)
        if reminder.schedule and self.every == "never":
            reminder = replace(reminder, at=reminder.due_at(state.now, zone))
        elif reminder.schedule and self.at and not self.every:
            raise Refusal("it repeats; give a new `schedule`, or `every: never` to send it once")
        if self.every:
            reminder = replace(reminder, every=self._interval())
        if self.at and reminder.at and is_time_of_day(self.at):
            now_at = local_time(reminder.at, zone)
            raise Refusal(f"it is set for {now_at}; give the new time with its date")
        at = read_future_time(self.at, self.asked_at, zone) if self.at else reminder.at
        if at is None and reminder.every:
            at = self.asked_at + timedelta(seconds=reminder.every)
        if at is None:
            return reminder
        return replace(reminder, at=at.replace(microsecond=0), schedule=None, since=None)

    def _interval(self) -> float | None:
        if self.every == "never":
            return None
        try:
            return float(read_argument(Reminder, "every", self.every or "", None))
        except Refusal as refusal:
            raise Refusal(f"{refusal}. For months, use a `schedule`") from None


def due_at(state: HomeState, saved: SavedRecord[Reminder]) -> datetime | None:
    """Return when a reminder is next to be sent, or None if it is disabled or unreadable."""
    if saved.record is None or not saved.record.enabled:
        return None
    saved_at = datetime.fromtimestamp(saved.file.placed_at, UTC)
    return saved.record.due_at(min(saved_at, state.now), state.board.config.zone)


def add(draft: Draft, request: ReminderRequest, by: str = OPERATOR) -> tuple[str, Reminder]:
    """Save a new reminder, and return it with its name. Asking twice for one saves it once."""
    state = draft.state
    if not (request.at or request.every or request.schedule):
        raise Refusal("say when, with `at` (such as 'in 20m' or 17:00), `every` or `schedule`")
    reminder = request.applied_to(Reminder(text="", chat=request.chat), state)
    for name, saved in state.reminders.items():
        if saved.record and replace(saved.record, since=None) == replace(reminder, since=None):
            return name, saved.record
    if len(state.reminders) >= MOST_REMINDERS:
        raise Refusal(f"there are {MOST_REMINDERS} reminders, which is the limit; remove some")
    require_no_secret(state, reminder.text, "that reminder")  # before its words become a name
    name = new_card_id(reminder.text)  # its suffix keeps two clones' reminders apart
    named_files.add(draft, REMINDERS, name, reminder, by)
    return name, reminder


def rewrite(
    draft: Draft,
    saved: SavedRecord[Reminder],
    reminder: Reminder,
    by: str = OPERATOR,
    event: str = EventType.EDITED,
) -> None:
    """Change the keys of a reminder's file that differ from `reminder`, and keep its comments."""
    path, values = saved.file.path, typed_values(reminder)
    require_no_secret(draft.state, reminder.text, "that reminder")
    take_file(draft, path)
    content = draft.content(path)
    assert content, "it was just read"
    try:
        document = load(content.data)
        for name in keys_of(Reminder):
            if getattr(saved.record, name) != getattr(reminder, name):
                document = splice.set_key(document, name, values.get(name))
        read_record(Reminder, document, draft.board.config.zone)
    except Unreadable as error:
        raise Refusal(f"{path}: {error}") from None
    if (data := document.encode()) != content.data:
        draft.write(path, content._replace(data=data))
        draft.note(event, path, by)
