"""A whole evening, through the real client libraries and the real Claude Code."""

import pytest

from tests.support.agents.messages_api import bash, board, finish, say, use
from tests.support.channels.discord_api import DiscordApi
from tests.support.channels.phone import Phone
from tests.support.channels.telegram_api import TelegramApi
from tests.support.rig import wait_for

PORT = 8903
OPTIONS = [{"label": name, "description": "A database"} for name in ("Postgres", "SQLite")]
QUESTION = {"question": "Which one?", "header": "DB", "multiSelect": False, "options": OPTIONS}


@pytest.mark.parametrize("service", ["telegram", "discord"])
@pytest.mark.first_case
def test_an_evening(service, claude, enclosure, home, user):
    api = enclosure.apis[PORT] = {"telegram": TelegramApi, "discord": DiscordApi}[service](PORT)
    phone, model = Phone(home, service, api, sign_off="— H"), claude.api
    claude.profile(tools=["Bash", "AskUserQuestion"])
    watcher = claude.start_watcher()
    phone.wait_until_heard()

    # A question, which gets through a rate limit and a dropped connection, and its answer.
    api.fail_next(1, 429)
    api.fail_next(1, "drop")
    model.script_for("# The card: store", use("AskUserQuestion", questions=[QUESTION]), *finish())
    home.card("store", title="Store the *orders* for @everyone")
    question = phone.next()
    assert "Store the *orders* for @everyone" in question.text and "Which one?" in question.text
    assert question.buttons == ["Postgres", "SQLite"] and home.workers() == []
    phone.press(question, "SQLite")
    assert "store is in" in phone.next().text
    home.wait_until_in("store", "done")
    asked, answered = home.json("card.runs", "store")
    assert answered["conversation"] == asked["conversation"]
    assert "The operator answers:\n> SQLite" in model.requests[1].text
    phone.press(question, "Postgres")
    assert "has changed since, so nothing was done" in phone.next().text

    # A chat that makes a card, whose agent a pause stops.
    if service == "discord":
        api.drop_gateway()
    model.script_for("pelican", board("create", title="Write the notes"), say("Queued, quokka."))
    slow = bash(f"touch {user}/began; sleep 600")
    model.script_for("# The card: write-the-notes", slow, *finish())
    assert phone.ask("Have the pelican notes written") == "Queued, quokka.\n\n— H"
    wait_for((user / "began").exists)
    assert "Paused" in phone.ask("PAUSE")
    wait_for(lambda: not home.workers())
    assert "The answer must wait" in phone.ask("Are you there?")

    # An outage of the service, and a restart of the watcher within it.
    api.down()
    phone.say("add Feed the cat")
    model.script_for("# The card: feed-the-cat", board("block", reason="Which cat?"), say("Asked."))
    home.run("resume")
    wait_for(lambda: len(home.json("board.show", "--status", "done")["cards"]) == 2)
    watcher.terminate()
    watcher.wait()
    claude.start_watcher()
    api.up()
    texts = sorted(phone.next().text for _ in range(3))
    assert texts[0].startswith("Feed the cat") and "Which cat?" in texts[0]
    assert texts[1].startswith("Queued, quokka.") and texts[2].startswith("feed-the-cat-")
    phone.assert_no_more()

    continued = model.requests_with("Are you there?")[-1]
    assert "pelican" in continued.text and continued.text.count("in a chat with its operator") == 1
    history = home.git("log", "-p")
    assert not any(word in history for word in ("pelican", "quokka", "Are you there", api.TOKEN))
    assert len(home.json("board.show")["cards"]) == 3
    assert f"channel:{service}" in [row["name"] for row in home.json("cost.show")["by_source"]]
    home.assert_sound()
