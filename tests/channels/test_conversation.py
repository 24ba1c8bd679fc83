"""The conversation: in order, out of git, and closed with a handoff."""

from datetime import UTC, datetime, timedelta

import pytest

from hermit.model.sessions.chat import ChatSettings, ChatTurn, Conversation
from tests.support.agents import messages_api, responses_api
from tests.support.agents.messages_api import board, say
from tests.support.channels.phone import Phone
from tests.support.channels.telegram_api import TelegramApi
from tests.support.channels.terminal_chat import chat
from tests.support.rig import wait_for


@pytest.fixture
def parrot(home):
    """A profile that answers with the last line of its brief."""
    home.script_profile("parrot", 'printf "heard: "; tail -n 1')
    home.configure(chat={"profile": "parrot"})


def test_messages_are_answered_in_order_when_every_place_is_taken(home, phone, parrot):
    home.configure(max_workers=0)
    home.start_watcher()
    for word in ("one", "two", "three"):
        phone.say(word)
    wait_for(lambda: "heard: three" in [message.text for message in phone.api.sent])

    answers = [each.text for each in phone.api.sent if "must wait" not in each.text]
    assert answers == ["heard: one", "heard: two", "heard: three"]
    assert home.json("board.show")["cards"] == []


def test_a_long_answer_is_split_and_a_failed_turn_says_so(home, phone):
    home.script_profile("wordy", "tail -n 1 | grep -q long && seq 1000 1999 || exit 7")
    home.configure(chat={"profile": "wordy"})
    home.start_watcher()
    assert "I could not answer that: 2 failures" in phone.ask("secret words")
    pieces = [phone.ask("long"), phone.next().text]

    assert " ".join(pieces).split() == [str(number) for number in range(1000, 2000)]
    assert "secret words" not in home.git("log", "-p")


def test_the_terminal_needs_no_watcher_starts_no_other_card_and_keeps_a_late_answer(home, parrot):
    home.card("other", run="true")
    assert home.run("chat", "--message", "hello") == "heard: hello\n"
    assert home.outcomes("other") == []

    assert "Paused" in home.run("chat", "--message", "pause")
    assert "must wait" in home.run("chat", "--message", "later")
    home.run("resume")
    home.until_idle()
    assert home.run("chat", "--message", "help").startswith("heard: later\n")


@pytest.mark.parametrize("kept", [True, False])
def test_chat_text_is_kept_for_recall_unless_that_is_off(home, parrot, user, kept):
    home.configure(knowledge={"channel_log": kept})
    home.run("chat", "--message", "marmalade")
    logs = [*user.glob(".local/state/hermit/*/chats/*/*.jsonl")]
    logs += user.glob(".local/state/hermit/*/sessions/*/*")
    assert any(b"marmalade" in file.read_bytes() for file in logs if file.is_file()) == kept


@pytest.mark.parametrize("kind", ["claude", "codex"])
@pytest.mark.first_case
def test_new_closes_it_and_the_next_starts_from_the_handoff(kind, enclosure, home, request):
    agent = request.getfixturevalue(kind)
    says = {"claude": messages_api, "codex": responses_api}[kind]
    names = {"agent_name": "Ada", "language": "French", "boot_skill": "hi", "shutdown_skill": "bye"}
    home.configure(default_profile=kind, **names)
    agent.api.script(*map(says.say, ["Un", "Deux", "We chose tea.", "Trois"]))
    told = chat(enclosure, "first words", "remember I row", "second words", "new", "third words")

    assert [told[0], told[2], told[-1]] == ["Un", "Deux", "Trois"] and "tea" not in str(told)
    first, second, closing, third = (each.text for each in agent.api.requests)
    assert all(words in first for words in ("You are Ada", "in French", "the skill hi"))
    assert "- I row" in second and "- I row" not in first
    assert "first words" in second and "second words" in closing and "skill bye" in closing
    assert "> We chose tea." in third and "first words" not in third and "the skill hi" in third
    assert home.json("cost.show")["total"]["tokens"] == says.tokens_of(4)
    assert "tea" not in home.git("log", "-p", "--", "board", "state/sessions").split()


def test_it_closes_past_its_size_and_can_read_the_board(claude, enclosure, home):
    home.configure(chat={"max_context": 4000})
    home.card("plan-the-trip", "triage")
    claude.api.script(board("board"), say("One card."), say("The handoff."), say("Again."))
    assert chat(enclosure, "What is on?", "And now?") == ["One card.", "Again."]

    _, after_tool, _, fresh = claude.api.requests
    assert "triage/plan-the-trip" in after_tool.results[0]
    assert "mcp__board__complete" not in fresh.tools and "> The handoff." in fresh.text


@pytest.mark.parametrize(("last", "hours"), [("09:00", 12), ("20:00", 4), ("23:30", 1)])
def test_it_closes_after_a_silence_or_at_midnight_once_the_operator_is_away(last, hours):
    at = datetime.fromisoformat(f"2027-01-01 {last}Z")
    conversation = Conversation(
        session="s", recent=(ChatTurn(at=at, card="c", said="", answer=""),)
    )
    assert conversation.closes_at(ChatSettings(), UTC) == at + timedelta(hours=hours)
    assert conversation.closed("c", "handoff").closes_at(ChatSettings(), UTC) is None


def test_a_mistyped_profile_does_not_hold_up_later_messages(home, parrot):
    home.configure(chat={"profile": "parot"})
    assert "could not answer that: there is no profile" in home.run("chat", "--message", "one")
    home.configure(chat={"profile": "parrot"})
    assert home.run("chat", "--message", "two") == "heard: two\n"
    assert {card["status"] for card in home.json("board.show", "--all")["cards"]} == {"archived"}


def test_resume_in_the_terminal_brings_the_answer_that_waited(home, parrot):
    home.run("pause")
    assert home.run("chat", "--message", "later").endswith("Paused by operator\n→ resume\n")
    assert "must wait" not in home.run("chat", "--message", "cost")
    assert home.run("chat", "--message", "resume").endswith("heard: later\n")


@pytest.mark.long
def test_while_git_holds_up_the_watcher_a_message_is_told_so(home, phone, parrot):
    home.start_watcher()
    phone.assert_no_more()
    home.git("switch", "-c", "side")
    assert "must wait: git is on side" in phone.ask("hello")
    assert "must wait: git is on side" in home.run("chat", "--message", "here too")
    home.git("switch", "-")
    assert phone.next().text == "heard: hello"


def test_each_permission_of_a_turn_is_asked_in_the_chat_and_new_drops_it(claude, enclosure, user):
    claude.profile(tools=["Bash(ls *)"])
    first, second = (messages_api.bash(f"touch {user}/{name}") for name in ("one", "two"))
    claude.api.script(first, first, second, say("Afresh."))
    *asked, step = chat(enclosure, "touch both")
    assert f"touch {user}/one" in asked

    allow = step.removeprefix("→ send: ").partition(",")[0]
    assert f"touch {user}/two" in chat(enclosure, allow)
    told = chat(enclosure, "new", "hello")
    assert "you closed the conversation" in told[1] and told[-1] == "Afresh."
    assert (user / "one").exists() and not (user / "two").exists()


def test_the_terminal_takes_a_profile_that_was_saved_with_no_watcher(home, parrot):
    home.script_profile("parrot", "echo changed")
    assert home.run("chat", "--message", "hello") == "changed\n"


def test_a_draft_changes_nothing_until_its_button_is_pressed(claude, enclosure, home):
    api = enclosure.apis[8903] = TelegramApi(8903)
    phone = Phone(home, "telegram", api)
    hour = datetime.now(UTC).hour
    home.configure(active_hours=f"{(hour + 5) % 24}:00-{(hour + 6) % 24}:00")
    wanted = {"title": "Daily news", "problem": "You asked."}
    routine = {"name": "news", "schedule": "0 0 30 2 *", "run": "echo news"}
    impossible = board("draft", **wanted, routine=routine)
    mended = board("draft", **wanted, routine=routine | {"schedule": "0 9 * * *"})
    claude.api.script(impossible, mended, say("Drafted."))
    claude.start_watcher()
    phone.say("Send me the news each morning")
    draft, answer = phone.next(), phone.next()

    assert "schedule" in claude.api.requests[1].results[0] and answer.text == "Drafted."
    assert "Add the routine news: every day at 09:00; next to" in draft.text
    assert "It runs the command: echo news" in draft.text
    assert draft.buttons == ["Accept", "Defer", "Dismiss", "Diff"]
    phone.press(draft, "Diff")
    assert "+run: echo news" in phone.next().text
    assert home.json("routine.list") == []
    phone.press(draft, "Accept")
    assert "PROP-001" in phone.next().text
    assert [each["name"] for each in home.json("routine.list")] == ["news"]
    phone.press(draft, "Dismiss")
    assert "has changed since" in phone.next().text
