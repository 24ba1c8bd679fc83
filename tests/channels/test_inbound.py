"""The operator's commands, which need no model."""

import re
import subprocess

import pytest

from hermit.channels.chat.command_words import ON_THE_COMMAND_LINE
from hermit.channels.chat.commands import COMMANDS, parse_command
from hermit.tasks import namespace
from tests.support.channels.phone import ME, STRANGER
from tests.support.channels.telegram_api import TelegramApi
from tests.support.rig import wait_for


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("STATUS", ("status",)),
        (" /Board ", ("board",)),
        ("Pause.", ("pause", None)),
        ("pause for lunch", ("pause", "for lunch")),
        ("Snooze 2h", ("snooze", "2h")),
        ("why fix-login?", ("why", "fix-login?")),
        ("approve the-plan", ("approve", "the-plan")),
        ("reject x too slow\nand wrong", ("reject", "x", "too slow\nand wrong")),
        ("extend $10", ("extend", "$10")),
        ("dismiss prop 3 too dear", ("dismiss", "prop 3", "too dear")),
        ("accept 2, 3 and PROP-4.", ("accept", "2, 3 and PROP-4")),
        ("Yes, please!", ("yes",)),
        ("/accept IDEA", ("accept", "IDEA")),
        ("/defer 3 not now", ("defer", "3", "not now")),
        ("unblock fix-login", ("retry", "fix-login")),
        ("Hermit card.unblock later", ("retry", "later")),
        ("hermit pause", ("pause", None)),
        ("hermit budget.extend 10", ("extend", "10")),
        ('hermit card.unblock x --reply "Red"', ("answer",)),
        ("hermit card.add x --run true", ("add",)),
        ("/start", ("help",)),
        ("/nonsense", ("help",)),
        *[
            (text, None)
            for text in (
                *("status of the launch?", "why is it slow", "why not", "approve it"),
                *("reject the idea", "extend the deadline", "new idea: tea", "resume the draft"),
                *(
                    "accept 2 of them",
                    "no way",
                    "yes and no",
                    "defer 3 of the cards",
                    "dismiss follow-up mails",
                    "show fix-login",
                ),
                *("unblock the drain", "hermit card.land x", "hermit crabs are nice"),
                *("> pause", "adding up", "costs", "/tmp/x is full", ""),
            )
        ],
    ],
)
def test_what_is_a_command_and_what_is_for_the_agent(text, order):
    read = parse_command(text)
    assert (read and (read.command.name, *read.arguments)) == order


def test_the_command_line_has_what_each_chat_word_stands_for():
    assert ON_THE_COMMAND_LINE.keys() <= COMMANDS.keys()
    assert set(ON_THE_COMMAND_LINE.values()) <= namespace.task_names.keys()
    only_here = COMMANDS.keys() - ON_THE_COMMAND_LINE.keys() - namespace.task_names.keys()
    assert only_here == {"remember", "forget", "new", "help", "yes", "no"}


def test_every_command_works_during_a_pause_and_calls_no_model(home, phone):
    home.card("poem", run="echo roses > poem.txt", review=True)
    home.card("prose", "review")
    home.start_watcher()
    review = phone.next()
    assert "Paused until" in phone.ask("Snooze 2h")
    assert "not a duration" in phone.ask("snooze a bit")

    assert "Paused by operator" in phone.ask("status")
    assert "Review:\n• p" in phone.ask("BOARD")
    assert "waits for your approval" in phone.ask("why poem")
    assert "there is no card 'nope'" in phone.ask("why nope")
    assert "$0.00 of the daily $25.00" in phone.ask("cost")
    assert "of the daily $35.00" in phone.ask("extend 10")
    phone.say("diff poem")
    assert b"poem.txt" in phone.next().attachment[1]
    assert "prose is in done/" in phone.ask("Approve prose")
    added = phone.ask("add Fix bug #42: $(it) crashes\nOn start").split()[0]
    card = home.json("card.show", added)
    assert (card["title"], card["body"]) == ("Fix bug #42: $(it) crashes", "On start")
    home.run("card.archive", added)

    phone.press(review, "Reject")
    assert "poem is in ready/" in phone.ask("Make them red", phone.next())
    assert home.json("card.show", "poem")["events"][-1]["text"] == "Make them red"
    assert phone.ask("resume") == "Resumed."
    phone.press(review, "Approve")
    texts = [phone.next().text for _ in range(2)]
    assert any("has changed since" in text for text in texts)
    assert home.folder("poem") == "review" and home.json("cost.show")["total"]["sessions"] == 0


def test_a_reply_answers_its_own_question_even_if_it_reads_like_a_command(home, phone):
    home.script_profile("asker", 'hermit worker.block --reason "What now, $HERMIT_SESSION?"')
    home.card("x", assignee="asker")
    home.start_watcher()
    first = phone.next()
    assert "x is in" in phone.ask("add an index", first)
    phone.next()

    assert "has changed since" in phone.ask("and a view", first)
    events = home.json("card.show", "x")["events"]
    assert [each["text"] for each in events if each["event"] == "commented"] == ["add an index"]


def test_a_stranger_is_not_heard_and_a_redelivery_acts_once(home, phone):
    watcher = home.start_watcher()
    phone.api.say(STRANGER, "pause")
    assert "$30.00" in phone.ask("extend 5")
    phone.api.redeliver()
    phone.assert_no_more()
    assert "$35.00" in phone.ask("extend 5")
    wait_for(lambda: not list(home.private.glob("outbox/*.json")))

    watcher.kill()
    watcher.wait()
    phone.api.redeliver()
    home.start_watcher()
    phone.assert_no_more()
    status = phone.ask("status")
    assert "$35.00" in status and "Paused" not in status
    assert {message.to for message in phone.api.sent} == {ME}


def test_with_no_list_nobody_is_heard_and_a_name_is_no_id(home, phone):
    home.configure(channels={"telegram": {"api_url": phone.api.url}})
    home.start_watcher()
    phone.say("pause")
    wait_for(lambda: phone.api.polls and not phone.api.unconfirmed)
    assert not (home.root / "state/pauses/operator.yaml").exists() and phone.api.sent == []

    home.write("state/config.yaml", "channels:\n  telegram:\n    allowed_users: [alice]\n")
    (problem,) = home.problems()
    assert problem["line"] == 3 and "numeric id" in problem["message"]


def test_a_pause_does_not_wait_for_git(home, phone):
    home.start_watcher()
    phone.assert_no_more()
    (home.root / ".git/index.lock").touch()
    phone.say("add Something")
    phone.say("pause")
    wait_for((home.root / "state/pauses/operator.yaml").exists)
    assert len(phone.api.sent) == 1


def test_setup_pairs_whoever_sends_the_code(home, monkeypatch):
    api = TelegramApi()
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", api.TOKEN)
    home.start_watcher()
    try:
        for user in (ME, 43):  # the second time, the watcher is listening
            words = ("channel.setup", "Telegram", "--api-url", api.url)
            setup = home.spawn(*words, stdout=subprocess.PIPE, text=True)
            code = re.search(r"\d{8}", setup.stdout.readline())[0]
            api.say(STRANGER, "12345678")
            api.say(user, code)
            assert f"Paired with user {user}" in setup.communicate()[0]
            api.say(user, "help")
            wait_for(lambda user=user: [m for m in api.sent if m.to == user][1:])
    finally:
        home.kill_everything()
        api.close()

    assert home.json("config.get", "channels.telegram.allowed_users")["value"] == ["42", "43"]
    assert len(api.sent) == 4 and "These cost nothing" in api.sent[-1].text
    assert api.TOKEN in (home.root / "state/secrets.env").read_text()
    assert api.TOKEN not in home.git("log", "-p")


def test_a_reply_with_a_buttons_words_presses_it(home, phone):
    home.card("poem", run="true", review=True)
    home.start_watcher()
    review = phone.next()
    assert "poem is in done/" in phone.ask("approve!", review)
    assert "has changed since" in phone.ask("Reject", review)


def test_a_proposal_comes_with_its_change_and_is_answered_in_words(home, phone):
    text = "title: Be brief\ncategory: improvement\nproblem: Too long.\nguidance: Say less.\n"
    home.write("state/proposals/proposed/PROP-014.yaml", text)
    home.start_watcher()
    assert "+Say less." in phone.next().text
    assert "Too long." in phone.ask("/show 14")
    assert "PROP-014" in phone.ask("brief")

    assert "PROP-014" in phone.ask("ACCEPT prop-014.")
    assert "Say less." in (home.root / "state/OPERATOR.md").read_text()
    phone.assert_no_more()
