"""Flows in a chat: the operator's commands, and what the agent may offer."""

import pytest

from hermit.actions.worker_calls import perform
from hermit.channels.chat.command_context import CommandContext
from hermit.channels.chat.commands import parse_command
from hermit.model.errors import Refusal
from hermit.model.flows.messages import read_options, start_message
from hermit.model.sessions import tools
from hermit.store.home import Home
from hermit.store.local.chats import Chat
from tests.support.agents.messages_api import board, say
from tests.support.channels.phone import Phone
from tests.support.channels.telegram_api import TelegramApi
from tests.support.channels.terminal_chat import chat
from tests.support.flows import by_step, save_flow

STEPS = {
    "list": {"run": 'echo "$version" > pages.txt'},
    "page": {"parents": ["list"], "each": "list/pages.txt", "max_items": 7, "run": "true"},
}
BOUND = "page will become a card for each item of list/pages.txt, and at most 7 cards"


@pytest.fixture
def release(home):
    params = {"version": {"help": "The new version"}}
    save_flow(home, "release", STEPS, description="Cut a release", params=params)
    home.step()


def send(home, text, id="one"):
    place = Home.at(home.root)
    context = CommandContext(home=place, id=id, chat=Chat(place, "terminal"), origin="terminal")
    try:
        return parse_command(text).run(context).text
    except Refusal as refusal:
        return str(refusal)


def version_of(home, run):
    return home.json("card.show", by_step(run)["list"])["params"]["version"]


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("Flows", ("flows",)),
        ("Flow release.", ("flow", "release", None)),
        ("flow release version=2.4.", ("flow", "release", "version=2.4.")),
        ("hermit flow.run release version=2.4", ("flow", "release", "version=2.4")),
        ("runs", ("runs", None)),
        ("cancel release!", ("cancel", "release")),
        *[
            (text, None)
            for text in ("flow release 2.4", "flow release?", "cancel it", "cancel my dentist")
        ],
    ],
)
def test_what_is_a_command_and_what_is_for_the_agent(text, order):
    read = parse_command(text)
    assert (read and (read.command.name, *read.arguments)) == order


def test_values_stay_text_in_any_quotes_that_a_phone_makes():
    typed = "A=1.10 b-c='it's $(x)' d=\u201cx y\u201d e=C:\\new f= g=\"force\nh=1\" \u2014force"
    values = {"a": "1.10", "b_c": "it's $(x)", "d": "x y", "e": "C:\\new", "f": ""}
    assert read_options(typed) == (values | {"g": "force\nh=1"}, True, False)
    for wrong in ('a="open', "a=two words", "a=1 a=2", "--version 2"):
        with pytest.raises(Refusal, match="Nothing was started"):
            read_options(wrong)


@pytest.mark.parametrize("value", ["2.4", "", '" force b="', "'a'", '""', "\u201cx\u201d", "a\\"])
def test_an_offered_message_gives_exactly_its_values(value):
    _, rest = parse_command(start_message("release", {"a": value, "z": "1."})).arguments
    assert read_options(rest) == ({"a": value, "z": "1."}, False, False)


def test_a_flow_is_listed_rehearsed_started_once_shown_and_cancelled(home, release):
    save_flow(home, "loop", {"a": {"parents": ["a"]}})
    home.step()
    listed = send(home, "flows")
    assert "flow release version=…\nCut a release\nversion: The new version" in listed
    assert "loop cannot start: state/flows/loop.yaml:1" in listed
    assert "needs a value for version" in send(home, "flow release")
    assert "If you mean release" in send(home, "flow lease version=1")
    assert "at most 7 cards" in send(home, "flow release version=1 dry-run")
    assert send(home, "runs") == "No flow has run lately."

    message = 'flow release version="2.4; $(id)"'
    assert BOUND in send(home, message)
    assert "started already" in send(home, message)
    (run,) = home.json("flow.runs")
    assert version_of(home, run) == "2.4; $(id)"
    assert f"{run['id']}: waiting · 0 of 2 done · $0.00" in send(home, "runs")
    assert "Cards:\n• list: ready\n• page" in send(home, "runs release")

    assert "Nothing was done" in send(home, "cancel ease")
    assert f"{run['id']}: cancelled" in send(home, "cancel release")
    assert "started already" in send(home, message)
    assert "has started" in send(home, message, id="two")


@pytest.mark.long
def test_a_message_that_is_delivered_again_starts_no_second_run(home, release, phone):
    home.run("pause")
    home.start_watcher()
    started = phone.ask("flow release version=2.4")
    assert BOUND in started and "Paused by operator" in started
    phone.api.redeliver()
    phone.assert_no_more()
    assert len(home.json("flow.runs")) == 1


@pytest.mark.long
def test_the_agent_knows_the_flows_and_its_offer_starts_nothing(claude, enclosure, home, release):
    def offer(*params):
        return board("flow", name="release", params=list(params))

    wrong = [offer(), offer("version=2.4\u202e"), offer("2.4")]
    claude.api.script(*wrong, offer("version=2.4 beta"), say("Confirm it."), say("Yes."))
    told = chat(enclosure, "cut release 2.4 beta")
    assert "> flow release version=…" in claude.api.requests[0].text
    results = " ".join(claude.api.requests[-1].results)
    assert all(each in results for each in ("needs a value", "one line", "as NAME=VALUE"))
    assert BOUND in told and home.json("flow.runs") == []

    save_flow(home, "tidy", {"sweep": {"run": "true"}})
    chat(enclosure, "any new flows?")
    assert "> flow tidy" in claude.api.requests[-1].text
    (command,) = (line.partition("send: ")[2] for line in told if "To confirm it" in line)
    home.run("chat", "--message", command)
    assert [version_of(home, run) for run in home.json("flow.runs")] == ["2.4 beta"]


@pytest.mark.long
def test_a_button_starts_one_run_of_the_flow_as_it_was_offered(claude, enclosure, home, release):
    api = enclosure.apis[8903] = TelegramApi(8903)
    phone = Phone(home, "telegram", api)
    offers = (board("flow", name="release", params=[f"version={n}"]) for n in ("2.10", "3"))
    claude.api.script(*offers, say("Which one?"))
    claude.start_watcher()
    phone.say("cut a release")
    first, second, _ = phone.next(), phone.next(), phone.next()
    assert first.buttons == ["Start"] and "version: 2.10" in first.text and BOUND in first.text
    assert home.json("flow.runs") == []

    for answer in ("has started", "started already"):
        phone.press(first, "Start")
        assert answer in phone.next().text
    save_flow(home, "release", {"other": {"run": "true"}}, params={"version": {"help": "?"}})
    phone.press(second, "Start")
    assert "has changed since" in phone.next().text
    assert [version_of(home, run) for run in home.json("flow.runs")] == ["2.10"]


@pytest.mark.long
def test_a_card_s_worker_cannot_offer_a_flow(home, release):
    home.card("sly", run="exec sleep 600")
    home.step()
    (session,) = home.json("card.runs", "sly")
    with pytest.raises(Refusal, match="only a conversation"):
        perform(Home.at(home.root), session["id"], tools.Flow(name="release"))
