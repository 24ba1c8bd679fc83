"""Implements the `remind` tool, with which the agent in a conversation keeps the reminders.

A reminder runs nothing and costs nothing, so it needs no approval. Hermit adds a line to the
agent's answer that says what was done, so the operator never depends on the model's account of it.
"""

from dataclasses import replace
from functools import partial

from hermit.actions import named_files
from hermit.model.cards.card import Entry
from hermit.model.errors import Refusal
from hermit.model.sessions import tools
from hermit.model.text import one_line
from hermit.reminders import reminders
from hermit.reminders.view import when_in_words
from hermit.store.local.chats import turn_of
from hermit.store.transaction.draft import Draft
from hermit.views.not_running import is_watched


def remind(draft: Draft, caller: Entry, profile: str, call: tools.Remind) -> str:
    """Add, change or delete a reminder, and return the reply to the agent."""
    turn = turn_of(draft.home, caller.first_id) if caller.is_chat else None
    if turn is None:
        raise Refusal("only a conversation with the operator may set a reminder; use `notify`")
    (chat, message), state = turn, draft.state
    request = reminders.ReminderRequest(
        asked_at=message.at,
        text=call.text,
        at=call.at,
        every=call.every,
        schedule=call.schedule,
        chat=None if message.is_local else message.origin,
    )
    if call.name is None:
        if call.delete or call.enabled is not None or call.text is None:
            raise Refusal("give a new reminder's `text`, or the `name` that `schedules` shows")
        (name, reminder), verb = reminders.add(draft, request, profile), "set"
    else:
        saved, reminder = named_files.find(state, state.reminders, call.name, "reminder")
        name, verb = saved.name, "deleted" if call.delete else "changed"
        if call.delete:
            named_files.remove(draft, state.reminders, name, "reminder", profile)
        else:
            reminder = request.applied_to(reminder, state)
            if call.enabled is not None and call.enabled != reminder.enabled:
                since = state.now if reminder.schedule else None  # what it skipped is not overdue
                reminder = replace(reminder, enabled=call.enabled, since=since)
            reminders.rewrite(draft, saved, reminder, profile)
    receipt = f"Reminder {verb}: {one_line(reminder.text, 200)} ({when_in_words(state, reminder)})"
    if not (call.delete or is_watched(state)):
        receipt += "\nIt comes only while a watcher runs: hermit watcher.start"
    draft.afterwards.append(partial(chat.add_receipt, message, receipt))
    return f"Its name is {name}. Hermit adds this to your answer, so do not repeat it:\n{receipt}"
