"""Two weeks of running a day from the phone, with the real Claude Code and a scripted model."""

from datetime import timedelta

import pytest

from tests.support.agents.messages_api import board, finish, say
from tests.support.channels.phone import ME
from tests.support.reflections import message_ids, script_reflections
from tests.support.rig import wait_for

TASK = "Look up the price of clay at https://clay.example/prices"
CORRECTION = "no, I asked for prices in euros"
CHECKLIST, DISTIL = "Go through the checklist", "Distil"


class Days:
    """The operator's side: a phone, on the calendar's clock."""

    def __init__(self, phone, calendar, model):
        self.phone, self.calendar, self.model = phone, calendar, model
        self.sent, self._read = phone.api.sent, 0

    def say(self, text, *replies, expect):
        """Send a message, to which the model has these replies. Returns all that came for it."""
        self.model.script(*replies, say("The handoff."))
        self.calendar.now += timedelta(seconds=20)
        self.phone.api.say(ME, text, date=int(self.calendar.now.timestamp()))
        return self.wait_for(expect)

    def ask(self, command, expect):
        """Send what code must understand by itself."""
        requests = len(self.model.requests)
        answer = self.say(command, expect=expect)
        assert len(self.model.requests) == requests
        return answer

    def wait_for(self, words):
        """Returns the messages since the last call, once one has these words."""

        def has_come():
            self.calendar.settle()
            waiting = list(self.phone.home.private.glob("outbox/*.json"))
            return not waiting and any(words in each.text for each in self.sent[self._read :])

        wait_for(has_come, f"a message with {words!r}")
        texts, self._read = [each.text for each in self.sent[self._read :]], len(self.sent)
        return "\n\n".join(texts)

    def pass_until(self, day, hour):
        until = self.calendar.now.replace(day=day, hour=hour, minute=0, second=0, microsecond=0)
        self.calendar.run_for(seconds=(until - self.calendar.now).total_seconds())
        self.calendar.jump(seconds=1)  # a notice waits for a moment, in case others follow


def alerts(*found):
    answer = {"alerts": [{"name": "shop", "text": each} for each in found]}
    return board("complete", summary="Looked.", answer=answer), say("Done.")


def in_euros(request):
    change = {"name": "clay-price", "body": f"{TASK}\nGive it in euros."}
    candidate = {"title": "Report clay in euros", "category": "routine", "problem": "Dollars."}
    cited = message_ids(request, CORRECTION)
    return [candidate | {"chat_messages": cited, "routine": change}] if cited else []


@pytest.mark.long
@pytest.mark.timeout(900)
def test_a_fortnight(claude, enclosure, calendar, home, phone, user, monkeypatch):
    enclosure.hold_supervisors(monkeypatch)
    calendar.share(monkeypatch, user / "clock")
    home.configure(default_profile="claude", timezone="UTC", settle="0s")
    home.add_starter_routines()
    model, days = claude.api, Days(phone, calendar, claude.api)
    script_reflections(model, in_euros)
    days.pass_until(1, 10)

    # A reminder needs no approval, and no model when it comes.
    remind = board("remind", text="Take the pots out", at="in 2m")
    told = days.say("Remind me in 2 minutes", remind, say("Will do."), expect="Will do.")
    assert told.startswith("Will do.\n\nReminder set: Take the pots out (today at 10:02)")
    requests = len(model.requests)
    calendar.run_for(minutes=3)
    assert days.wait_for("Reminder:") == "Reminder: Take the pots out"
    assert len(model.requests) == requests and "no reminders" in days.ask("reminders", "remind")

    # A routine is made by asking, and the agent knows what Hermit has said without it.
    wish = {"title": "Check the clay price", "problem": "You asked."}
    routine = {"name": "clay-price", "schedule": "0 7 * * *", "body": TASK}
    made = board("draft", **wish, routine=routine), say("Drafted.")
    told = days.say("Check the clay price each day at 7", *made, expect="Drafted.")
    assert "> Reminder: Take the pots out" in model.requests[-1].text
    assert "every day at 07:00; next tomorrow at 07:00" in told and "@@" not in told
    days.ask("yes", "PROP-001 is accepted")
    days.ask("remember I fire the kiln on Sundays", "kiln")
    days.say("My kiln is fired on Sundays", say("Noted."), expect="Noted.")
    assert "PROP-001 (Check the clay price): accepted" in model.requests[-1].text
    days.ask("forget kiln", "kiln")
    days.pass_until(2, 6)
    model.script(*finish("Clay is $31 a bag."))
    days.pass_until(2, 9)
    assert "Morning brief" in (told := days.wait_for("Morning brief"))
    assert "clay-price\n\nClay is $31 a bag." in told and "• clay-price\n  Clay is $31" in told

    # It is changed by asking, and keeps its task. A correction then becomes a proposal.
    moved = board("draft", **wish, routine={"name": "clay-price", "schedule": "0 8 * * *"})
    look = board("schedules", name="clay-price")
    told = days.say("Move it to 8", look, moved, say("Moved."), expect="Moved.")
    assert "every day at 08:00 (it was every day at 07:00)" in told
    assert TASK in model.requests[-1].results[-2]
    days.ask("approve PROP-002", "PROP-002 is accepted")
    days.say(CORRECTION, say("Sorry."), expect="Sorry.")
    days.pass_until(3, 6)
    model.script(*finish("Clay is $32 a bag."))
    days.pass_until(3, 9)
    assert "> Give it in euros." in days.wait_for("PROP-003: Report clay in euros")
    days.ask("accept all", "PROP-003 is accepted")
    saved = (home.root / "state/routines/clay-price.yaml").read_text()
    assert all(words in saved for words in ("0 8 * * *", TASK, "in euros"))

    # An alert clears, though nothing changes on the board.
    model.script_for(CHECKLIST, *alerts("The shop is down"), *alerts())
    home.write("state/HEARTBEAT.md", "- Is the shop up? (every 1d)\n")
    days.pass_until(3, 10)
    days.wait_for("The shop is down")
    days.pass_until(3, 12)
    days.wait_for("Cleared: The shop is down")
    home.write("state/HEARTBEAT.md", "")

    # The routine is deleted by asking, and the forgotten fact survives the week's distillation.
    deleted = board("draft", **wish, remove_routine="clay-price"), say("Asked.")
    assert "Delete the routine clay-price." in days.say("Stop that", *deleted, expect="Asked.")
    days.ask("accept 4", "it deleted state/routines/clay-price.yaml")
    remembers = board("remember", fact="I fire the kiln on Sundays")
    model.script_for(DISTIL, remembers, *finish())
    days.pass_until(9, 0)
    assert model.requests_with(DISTIL) and "kiln" not in (home.root / "state/MEMORY.md").read_text()

    # The second week ends with the first one's cards being archived. An idle week follows.
    requests = len(model.requests)
    days.pass_until(15, 0)
    commits = home.subjects()
    days.pass_until(22, 0)
    assert (len(model.requests), home.subjects()) == (requests, commits)
    assert "I asked for" not in home.git("log", "-p")
    home.assert_sound()
