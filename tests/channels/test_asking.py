"""Reminders and changes by asking, and the short answers that code understands."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from hermit.actions import worker_calls
from hermit.channels.chat.command_context import CommandContext
from hermit.channels.chat.commands import parse_command
from hermit.model.cards.card import Entry
from hermit.model.errors import Refusal
from hermit.model.notice import Notice, NoticeAction, Topic
from hermit.model.sessions import tools
from hermit.model.sessions.chat import ChatTurn
from hermit.model.sessions.chat_events import ChatEvent, awaiting_answer, command_for
from hermit.store.home import Home
from hermit.store.local.chats import Chat
from tests.support.channels.phone import ME
from tests.support.flows import save_flow
from tests.support.proposal_files import GUIDANCE, ROUTINE, folder_of, propose, text

TO_THE_AGENT = "(to the agent)"
ORDERS = "# mine\nschedule: 0 7 * * *\nbody: Count the orders\nmodel: haiku\n"


class Terminal:
    """A conversation in which the test plays the agent, by calling its tools."""

    def __init__(self, home, monkeypatch):
        self.home = Home.at(home.root)
        self.chat = Chat(self.home, "terminal")
        home.card("turn", "triage")
        home.step()
        monkeypatch.setattr(Entry, "is_chat", True)
        monkeypatch.setattr(worker_calls, "_caller", lambda state, _: (state.entry("turn"), "ada"))
        self.send("Hello")

    def send(self, words):
        context = CommandContext(home=self.home, id="turn", chat=self.chat, origin="terminal")
        command = parse_command(words)
        if not (command and command.is_meant(context)):
            context.send_to_agent(words)
            return TO_THE_AGENT
        try:
            return command.run(context).text
        except Refusal as refusal:
            return str(refusal)

    def call(self, tool, **arguments):
        return worker_calls.perform(self.home, "session", tools.read_call(tool, arguments))

    def draft(self, **change):
        given = {key: json.dumps(x) if isinstance(x, dict) else x for key, x in change.items()}
        self.call("draft", title="A change", problem="You asked.", **given)
        return self.chat.take_answers("terminal")[-1][1]


@pytest.fixture
def terminal(home, monkeypatch):
    return Terminal(home, monkeypatch)


def test_a_change_is_shown_in_words_and_a_second_draft_builds_on_the_first(home, terminal):
    home.write("state/routines/orders.yaml", ORDERS)
    first = terminal.draft(routine={"name": "orders", "schedule": "0 8 * * 1-5"})
    assert "Change the routine orders: weekdays at 08:00 (it was every day at 07:00); next" in first
    assert "Count" not in first and "The rest stays as it is." in first
    second = terminal.draft(routine={"name": "orders", "model": None, "precheck": "a\nb"})
    assert "weekdays at 08:00" in second and "It loses its `model`." in second
    assert "if this command succeeds:\n> a\n> b" in second

    assert terminal.send("Yes please").startswith("PROP-002 is accepted")
    assert folder_of(home) == "dismissed" and terminal.send("yes") == TO_THE_AGENT
    saved = text(home, "routines/orders.yaml")
    assert saved.startswith('# mine\nschedule: "0 8 * * 1-5"\nbody: Count the orders\nprecheck')
    assert "orders: Count the orders (weekdays at 08:00; next" in terminal.send("routines")
    assert "> # mine" in terminal.call("schedules", name="Orders")


def test_switching_off_deleting_and_undoing_that(home, terminal):
    home.write("state/watches/disk.yaml", "poll: df\nevery: 1h\n")
    off = terminal.draft(watch={"name": "disk", "enabled": False})
    assert "disk: switched off, and otherwise every hour (it was every hour)" in off
    assert terminal.send("no") == "PROP-001 is dismissed"
    with pytest.raises(Refusal, match="did you mean disk"):
        terminal.draft(remove_watch="disc")

    assert "Delete the watch disk." in terminal.draft(remove_watch="disk")
    assert "-poll: df" in terminal.send("show prop 2")
    assert "it deleted state/watches/disk.yaml" in terminal.send("yep")
    assert terminal.send("watches").startswith("There are no watches")
    home.run("proposal.revert", "2")
    assert "disk: df (every hour" in terminal.call("schedules")
    setting = terminal.draft(config={"heartbeat.every": "30m"})
    assert "Set heartbeat.every to 30m (it is 2h now)." in setting


def test_a_reminder_counts_from_the_message_and_is_changed_and_deleted(home, terminal, calendar):
    home.configure(timezone="UTC")
    (message,) = terminal.chat.waiting()
    terminal.call("remind", text="Tea", at="in 2 minutes")
    (tea,) = home.json("reminder.list")
    asked_for = message.at.replace(microsecond=0) + timedelta(minutes=2)
    assert datetime.fromisoformat(tea["next"]) == asked_for < calendar.now

    with pytest.raises(Refusal, match="with its date"):
        terminal.call("remind", name="tea", at="18:00")
    assert "Tea (Mondays at 09:00; next" in terminal.call(
        "remind", name="tea", schedule="0 9 * * 1"
    )
    with pytest.raises(Refusal, match="it repeats"):
        terminal.call("remind", name="tea", at="tomorrow 20:00")
    assert "Mondays at 09:00; disabled" in terminal.call("remind", name="tea", enabled=False)
    assert terminal.send("cancel reminder") == TO_THE_AGENT
    terminal.call("remind", name="tea", delete=True)
    assert home.json("reminder.list") == [] and home.json("proposal.list") == []
    assert terminal.chat.receipts(message).splitlines()[-1].startswith("Reminder deleted: Tea")


def test_several_proposals_are_accepted_at_once_but_never_unseen(home, terminal):
    assert {terminal.send(each) for each in ("accept all", "accept 2")} == {TO_THE_AGENT}
    for number, change in enumerate((GUIDANCE, ROUTINE, "heartbeat: Up?\n", "heartbeat: On?\n")):
        propose(home, change, f"PROP-00{number + 1}")
    assert terminal.send("accept 2 7") == TO_THE_AGENT
    shown = terminal.send("Accept 2 and 3")
    assert "make tidy" in shown and "is accepted" not in shown
    assert terminal.send("Accept 2 and 3").count("is accepted") == 2
    assert terminal.send("defer PROP-004") and terminal.send("accept 4") == TO_THE_AGENT
    assert terminal.send("reject PROP-004 not now") == "PROP-004 is dismissed"

    assert "+Never push on Fridays." in terminal.send("accept all")
    assert folder_of(home) == "proposed"
    assert terminal.send("accept all").startswith("PROP-001 is accepted")


def test_a_sentence_that_only_looks_like_a_flows_command_is_for_the_agent(home, terminal):
    save_flow(home, "release", {"one": {"run": "true"}})
    for sentence in ("cancel dinner", "flow chart", "runs slowly"):
        assert terminal.send(sentence) == TO_THE_AGENT
    for command in ("cancel release", "flow relaese", "/cancel dinner"):
        assert terminal.send(command) != TO_THE_AGENT


def test_yes_answers_what_was_sent_before_it_and_hermit_never_guesses(home, phone):
    home.script_profile("parrot", 'printf "heard: "; tail -n 1')
    home.configure(chat={"profile": "parrot"})
    propose(home, GUIDANCE)
    home.start_watcher()
    first = phone.next()
    propose(home, ROUTINE, "PROP-002")
    phone.next()
    phone.wait_until_delivered()
    assert "Send: accept PROP-001, or accept PROP-002" in phone.ask("yes")
    assert "PROP-001 is accepted" in phone.ask("Yes!", replies_to=first)

    propose(home, "heartbeat: Up?\n", "PROP-003")
    phone.next()
    phone.wait_until_delivered()
    phone.api.say(ME, "yes", date=int(datetime.now(UTC).timestamp()) - 600)  # it was held up
    assert phone.next().text == "heard: yes" and folder_of(home, "PROP-003") == "proposed"


@pytest.mark.parametrize(
    ("topic", "answer", "minutes_later", "expected"),
    [
        (Topic.CHAT, "Drafted.", 0, "accepts"),
        (Topic.CHAT, "Drafted. Shall I show its results first?", 0, "unclear"),
        (Topic.PROPOSAL, "Say yes, and I will add a card.", 1, "the agent's"),
        (Topic.PROPOSAL, "Anything else?", 300, "accepts"),
        (Topic.QUESTION, "Done.", 300, "the agent's"),
    ],
)
def test_whom_a_bare_yes_answers(topic, answer, minutes_later, expected):
    at = datetime(2027, 1, 1, tzinfo=UTC)
    sent = at + timedelta(minutes=minutes_later)
    accept = (NoticeAction(label="Accept", command="accept PROP-001"),)
    notice = Notice(at=sent, topic=topic, text="", offers=accept, key="k")
    events = [ChatEvent(at=at, is_from_operator=True), ChatEvent(at=sent, notice=notice)]
    turn = ChatTurn(at=at, card="c", said="", answer=answer)
    notices, agent_asks = awaiting_answer(events, turn, sent)
    is_for_hermit = any(command_for(each, is_yes=True) for each in notices)
    assert expected == ("unclear" if agent_asks else "accepts" if is_for_hermit else "the agent's")
    assert awaiting_answer(events, turn, sent + timedelta(days=3)).notices == []


def test_a_new_draft_keeps_an_edit_by_hand_and_leaves_reflections_proposals_alone(home, terminal):
    home.write("state/routines/orders.yaml", ORDERS)
    evidence = "evidence: [{session: s, quote: q}]\n"
    log = "log: [{at: 2027-01-01, event: proposed, by: ada, to: proposed}]\n"
    propose(home, f"routine: {{name: orders, every: 1d, body: Other}}\n{evidence}{log}")
    terminal.draft(routine={"name": "orders", "schedule": "0 8 * * *"}, config={"max_workers": 9})
    home.write("state/routines/orders.yaml", ORDERS.replace("orders", "orders and refunds"))
    assert "place of PROP-002" in terminal.draft(routine={"name": "orders", "every": "2h"})

    assert terminal.send("yes").startswith("PROP-003 is accepted")
    assert "and refunds" in text(home, "routines/orders.yaml") and folder_of(home) == "proposed"
    assert home.json("config.get", "max_workers")["value"] != 9


def test_a_proposal_in_a_digest_is_shown_before_it_is_accepted(home, phone):
    for number in range(4):
        propose(home, f"heartbeat: Line {number}\n", f"PROP-00{number + 1}")
    home.start_watcher()
    assert phone.next().attachment and phone.next().text.startswith("4 notices")
    phone.wait_until_delivered()
    shown = phone.ask("accept all")
    assert "+Line 3" in shown and "is accepted" not in shown


def test_the_agent_is_told_what_hermit_said_without_it_and_gets_the_files(home, phone, user):
    home.script_profile("reader", "cat > ~/brief; cat received-*/pot.txt", sandbox="off")
    home.configure(chat={"profile": "reader"})
    home.run("reminder.add", "Water the ferns", "--at", "in 0s")
    propose(home, GUIDANCE)
    home.run("proposal.dismiss", "1", "--reason", "we like Fridays")
    home.start_watcher()
    phone.next()
    phone.ask("board")
    phone.api.send_file(ME, b"a blue pot", "pot.txt", "What is this?")

    assert phone.next().text == "a blue pot"
    brief = (user / "brief").read_text()
    assert "> Reminder: Water the ferns" in brief and "command `board`:\n> No cards yet" in brief
    assert "PROP-001 (Tidy up): dismissed: we like Fridays" in brief and "/pot.txt\n" in brief
    assert "blue pot" not in home.git("log", "-p")
