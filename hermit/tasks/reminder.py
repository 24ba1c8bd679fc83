"""Commands for reminders, which send you a text at a set time."""

from typing import TYPE_CHECKING

from invoke.context import Context

from hermit.tasks.cli.command import changing, command, print_json, print_lines, reading

if TYPE_CHECKING:
    from hermit.store.transaction.draft import Draft

_NAME_HELP = "The reminder's name, as `reminder.list` shows it."


def _print_reminders(name: str | None, json: bool) -> None:
    """Print the reminder with this name, or without one, all of them."""
    from hermit.reminders.view import reminder_json, reminder_line, soonest_first
    from hermit.system.terminal import Terminal
    from hermit.views.not_running import not_watched_lines

    with reading() as state:
        found = [each for each in soonest_first(state) if name in (None, each.name)]
        if json:
            rows = [reminder_json(state, each) for each in found]
            print_json(rows[0] if name and rows else rows)
        elif found:
            terminal = Terminal.current()
            lines = (line for each in found for line in terminal.wrap(reminder_line(state, each)))
            print_lines([*lines, *not_watched_lines(state, terminal)])
        else:
            print_lines(["No reminders. Add one: hermit reminder.add TEXT --at 17:00"])


@command(
    text="What to tell you.",
    at="When, e.g. 'in 20m', 17:00, 'friday 9am' or '2030-01-31 09:00'.",
    every="Send it again this often, e.g. 2w.",
    schedule="Or when, as cron has it, e.g. '0 9 * * mon'.",
)
def add(
    c: Context,
    text: str,
    at: str | None = None,
    every: str | None = None,
    schedule: str | None = None,
    json: bool = False,
) -> None:
    """Add a reminder."""
    from hermit.reminders import reminders

    def work(draft: "Draft") -> str:
        request = reminders.ReminderRequest(
            asked_at=draft.now, text=text, at=at, every=every, schedule=schedule
        )
        return reminders.add(draft, request)[0]

    _print_reminders(changing(work), json)


@command("list")
def list_reminders(c: Context, json: bool = False) -> None:
    """List the reminders, the soonest first."""
    _print_reminders(None, json)


@command(name=_NAME_HELP)
def remove(c: Context, name: str, json: bool = False) -> None:
    """Delete a reminder's file. Git keeps it."""
    from hermit.actions import named_files

    saved = changing(lambda d: named_files.remove(d, d.state.reminders, name, "reminder"))
    if json:
        print_json({"name": saved.name, "path": saved.file.path})
    else:
        print_lines([f"removed {saved.file.path}"])
