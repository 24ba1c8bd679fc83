"""What waits for the operator reaches them once."""

import json
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

from hermit.channels.notices import board_notices
from hermit.channels.notices.delivery import plan_delivery
from hermit.model.notice import Notice, Topic
from hermit.model.settings.config import Config
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from tests.support.rig import UNHEARD, wait_for

ASKS = "hermit worker.block --reason 'Which one?' --option Red --option Blue"
NIGHT = datetime(2027, 1, 1, 3, tzinfo=UTC)
NOON = NIGHT + timedelta(hours=9)


def test_a_review_a_failure_and_a_problem_each_come_once_with_what_to_do(home, phone):
    home.card("poem", run="echo roses > poem.txt; echo written", review=True)
    home.card("doomed", run="exit 3", failure_limit=1)
    home.write("board/todo/typo.yaml", "title: x\nasignee: me\n")
    home.card("mine", "blocked")
    for _ in range(2):
        home.until_idle()

    stuck, problem, review = sorted(phone.api.sent, key=lambda m: m.text.replace("board", "e"))
    assert "exit 3" in stuck.text and stuck.buttons == ["Try again"]
    assert "→ mend the cause" in stuck.text and "A reply to this message starts it" in stuck.text
    assert "typo.yaml:2" in problem.text and "assignee" in problem.text
    assert "written" in review.text and review.buttons == ["Approve", "Reject"]
    assert review.attachment[0] == "poem.diff" and b"poem.txt" in review.attachment[1]
    assert home.json("channel.outbox") == []


def test_a_halt_is_told_again_each_day(home):
    home.write("state/pauses/profiles/claude.yaml", "event: profile_halted\nreason: 401\n")
    told = []
    with Index(Home.at(home.root)) as index:
        for hours in (0, 5, 25, 30, 49):
            now = datetime.now(UTC) + timedelta(hours=hours)
            board_notices.announce(HomeState(index, index.snapshot(), now))
            told.append([each["topic"] for each in home.json("channel.outbox", "--clear")])
    assert told == [["halt"], [], ["halt"], [], ["halt"]]


def test_no_status_says_that_nothing_needs_you_under_a_halt(home):
    home.start_watcher()
    assert "Nothing needs you" in home.run("chat", "--message", "status")
    home.write("state/pauses/profiles/claude.yaml", "event: profile_halted\nreason: 401\n")
    for said in (home.run("chat", "--message", "status"), home.run("status")):
        assert "claude is halted" in said and "Nothing needs you" not in said


def test_a_notice_outlasts_an_outage_unless_its_cause_has_gone(home, phone):
    home.script_profile("asker", ASKS)
    for id in ("kept", "settled"):
        home.card(id, assignee="asker")
    phone.api.down()
    home.until_idle()
    assert len(home.json("channel.outbox")) == 2

    home.run("card.archive", "settled")
    phone.api.up()
    home.until_idle()
    (question,) = phone.api.sent
    assert question.text.startswith("kept") and question.buttons == ["Red", "Blue"]


def test_a_burst_is_one_digest(home, phone):
    for number in range(6):
        home.write(f"board/todo/bad-{number}.yaml", "title: [\n")
    home.until_idle()

    file, digest = phone.api.sent  # a caption could not hold the text
    assert digest.text.startswith("6 notices") and b"bad-5.yaml" in file.attachment[1]


def test_push_stands_in_for_a_bad_token_and_no_token_is_ever_shown(home, phone, hook):
    token = "7000001:a-wrong-one_0123456789"
    home.write("state/secrets.env", f"TELEGRAM_BOT_TOKEN={token}\nHOOK={hook.address}\n")
    home.configure(channels={"telegram": phone.bot, "push": "json://${HOOK}/push"})
    home.script_profile("asker", ASKS)
    home.card("x", assignee="asker")
    log = home.until_idle()

    texts = [json.loads(body)["message"] for _, body in hook.got]
    assert any("Which one?" in text and "hermit card.unblock x" in text for text in texts)
    assert any("telegram does not work" in text for text in texts)
    doctor = json.loads(home.attempt("doctor", "--quick", "--json").out)["findings"]
    (fault,) = (each for each in doctor if each["check"] == "channels" and each["level"] != "ok")
    assert fault["message"].startswith("telegram: ") and "token" in fault["message"]
    tested = home.attempt("channel.test")
    assert tested.status == 1 and "push: sent" in tested.out
    assert token not in f"{log} {texts} {doctor} {tested}"


def test_a_routines_result_and_an_agents_few_messages_arrive(home, phone):
    home.write("state/routines/news.yaml", "every: 1d\nrun: echo all is well\n")
    home.write("state/routines/quiet.yaml", "every: 1d\nrun: echo unheard\nnotify: no\n")
    script = "for n in 1 2 3 4; do hermit worker.notify n$n || break; done"
    home.script_profile("talker", f"{script}; hermit worker.complete --summary $n")
    home.step()
    for name in ("news", "quiet"):
        home.run("routine.run", name)
    home.card("x", assignee="talker")
    home.until_idle()

    told = " ".join(message.text for message in phone.api.sent)
    assert all(words in told for words in ("all is well", "n1", "n2", "n3"))
    assert "n4" not in told and "unheard" not in told


def test_the_ping_is_called_while_the_watcher_is_well(home, hook):
    home.configure(ping_url=f"http://{hook.address}/alive")
    home.start_watcher()
    assert wait_for(lambda: hook.got) == [("/alive", b"")]


def test_a_service_that_hangs_does_not_hold_up_the_board(home, phone):
    phone.api.answer = lambda *request: time.sleep(600)
    home.start_watcher()
    home.card("a", run="exit 1", failure_limit=1)
    home.wait_until_in("a", "blocked")
    home.card("b", run="true")
    home.wait_until_in("b", "done")
    assert len(wait_for(lambda: home.json("channel.outbox"))) == 1


def plan(topics, now, sent_at=()):
    at = now - timedelta(minutes=1)
    notices = [Notice(at=at, topic=t, text="", key=str(n)) for n, t in enumerate(topics)]
    batches, wake_at = plan_delivery(notices, Config(timezone="UTC"), sent_at, now)
    return [[each.topic for each in batch] for batch in batches], wake_at


@pytest.mark.parametrize("topic", Topic)
def test_at_night_only_what_is_urgent_goes(topic):
    at_once = topic in ("question", "halt", "budget_pause", "result", "report", "reminder", "chat")
    assert plan([topic], NIGHT) == (([[topic]], None) if at_once else ([], NIGHT.replace(hour=8)))


def test_a_question_keeps_its_own_message_in_a_burst():
    batches, _ = plan([Topic.REVIEW, Topic.QUESTION, Topic.STUCK, Topic.ALERT], NOON)
    assert batches == [["question"], ["review", "stuck", "alert"]]


def test_a_steady_stream_is_held_back_apart_from_what_is_urgent():
    sent_at = [NOON - timedelta(seconds=10)] * 5
    assert plan([Topic.ALERT, Topic.HALT], NOON, sent_at) == (
        [["halt"]],
        NOON + timedelta(seconds=50),
    )


def test_a_mended_channel_does_not_announce_that_it_is_broken(home, phone):
    secrets = (home.root / "state/secrets.env").read_text()
    home.write("state/secrets.env", "TELEGRAM_BOT_TOKEN=7000001:a-wrong-one_0123456789\n")
    home.write("board/todo/typo.yaml", "title: [\n")
    home.until_idle()
    assert [each["topic"] for each in home.json("channel.outbox")] == ["problem", "alert"]

    home.write("state/secrets.env", secrets)
    home.until_idle()
    (message,) = phone.api.sent
    assert "typo.yaml" in message.text


def test_a_watcher_that_is_held_up_for_long_says_so(home, phone):
    home.git("switch", "-c", "side")
    home.card("x", run="true")
    impatient = "from hermit.watcher import loop; loop.ALARM_AFTER = 0; import hermit.__main__ as m"
    home.spawn("watcher.run", program=[sys.executable, "-c", f"{impatient}; m.main()"], **UNHEARD)
    assert phone.next().text.startswith("Nothing moves: git is on side")
