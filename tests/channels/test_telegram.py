"""The real python-telegram-bot against the stand-in."""

import asyncio
import json
import logging
import socket
import traceback
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
from telegram import Update, User

from hermit.channels import incoming_files
from hermit.channels.telegram import requests, transport
from hermit.channels.telegram.transport import TelegramTransport
from hermit.channels.telegram.updates import incoming_message
from hermit.channels.transport import (
    BadToken,
    Button,
    ChatAddress,
    ChatFile,
    MessagesDiverted,
    OutgoingMessage,
    Unavailable,
    Undeliverable,
)
from tests.support.channels.telegram_api import BOT, TOKEN, Refusal, TelegramApi
from tests.support.rig import PATIENCE

ME = ChatAddress("42", is_user=True)
GROUP = -1001234
BUTTONS = (Button("Approve", "a:1"), Button("Reject", "r:1"))
DIFF = ChatFile("änderung.diff", b"+one\r\n-two\n\xff\n")
FORWARDED = {"forward_origin": {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}}


class Rig:
    """Runs a line's coroutines one at a time. Its listener goes on during each."""

    def __init__(self, runner, api, memory):
        self.run, self._loop = runner.run, runner.get_loop()
        self.api, self.memory = api, memory
        self.heard, self.listener = [], None
        self.line = TelegramTransport(TOKEN, api.url, memory)

    def restart(self, token=TOKEN, url=None):
        self.close()
        self.line = TelegramTransport(token, url or self.api.url, self.memory)

    def send(self, text, to=ME, **parts):
        return self.run(self.line.send(to, OutgoingMessage(text=text, **parts)))

    def listen(self, hear=None):
        async def keep(heard):
            self.heard.append(heard)

        self.listener = self._loop.create_task(self.line.listen(hear or keep))

    def until(self, condition):
        async def wait():
            while not condition():
                await asyncio.sleep(0.005)

        self.run(asyncio.wait_for(wait(), PATIENCE))

    def hear(self, count):
        if not self.listener:
            self.listen()
        self.until(lambda: len(self.heard) >= count)
        return self.heard

    def end_of_listening(self):
        listener, self.listener = self.listener, None
        self.run(asyncio.wait_for(listener, PATIENCE))

    def close(self):
        if self.listener:
            self.listener.cancel()
            with suppress(asyncio.CancelledError):
                self.end_of_listening()
        self.run(self.line.close())


@pytest.fixture
def api():
    with closing(TelegramApi()) as made:
        yield made


@pytest.fixture
def rig(api, user, caplog):
    caplog.set_level(logging.DEBUG)
    with asyncio.Runner() as runner, closing(Rig(runner, api, user / "memory")) as made:
        yield made
    assert not [each for each in caplog.get_records("call") if "made-up" in each.getMessage()]


def assert_fit_to_show(caught, words):
    assert words in str(caught.value)
    assert "\n" not in str(caught.value)
    assert "made-up" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("ending", ["", "/"])
def test_it_logs_in_also_after_an_outage_and_after_closing(rig, api, ending):
    rig.restart(url=api.url + ending)
    api.down()
    with pytest.raises(Unavailable):
        rig.run(rig.line.open())
    api.up()
    assert rig.run(rig.line.open()) == "@hermit_test_bot"
    rig.close()
    assert rig.run(rig.line.open()) == "@hermit_test_bot"


def test_a_question_is_answered_by_a_reply_and_by_a_button(rig, api):
    asked = rig.send("Merge it?", buttons=BUTTONS)
    api.say(42, "yes", replies_to=api.sent[0])
    api.press(42, api.sent[0], "Reject")
    reply, press = rig.hear(2)
    assert (reply.user, reply.chat, reply.text, reply.replies_to) == ("42", ME, "yes", asked)
    assert (press.user, press.chat, press.button) == ("42", ME, "r:1")
    rig.until(lambda: not api.spinning and not api.unconfirmed)


def test_what_comes_again_has_the_same_id_and_nothing_else_has(rig, api):
    rig.send("Merge it?", buttons=BUTTONS)
    api.press(42, api.sent[0], "Approve")
    rig.hear(1)
    api.redeliver()  # whose spinner cannot be stopped again
    rig.hear(2)
    api.press(42, api.sent[0], "Approve")
    api.say(42, "status", message_id=9)
    api.say(43, "status", message_id=9)
    ids = [heard.id for heard in rig.hear(5)]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 4


def test_an_update_is_kept_until_it_has_been_heard(rig, api):
    async def fail(heard):
        raise OSError("the disk is full")

    api.say(42, "pause")
    rig.listen(fail)
    with pytest.raises(OSError, match="the disk is full"):
        rig.end_of_listening()
    rig.restart()
    assert rig.hear(1)[0].text == "pause"


def test_an_outage_loses_nothing_and_keeps_the_order(rig, api):
    rig.listen()
    rig.until(lambda: api.polls)
    api.down()
    texts = [str(number) for number in range(120)]
    for text in texts:
        api.say(42, text)
    with pytest.raises(Unavailable):
        rig.end_of_listening()
    api.up()
    assert [heard.text for heard in rig.hear(120)] == texts


def test_updates_are_heard_when_their_numbers_start_again_lower(rig, api, monkeypatch):
    monkeypatch.setattr(transport, "_POLL_SECONDS", 0.05)
    api.say(42, "one")
    rig.hear(1)
    rig.until(lambda: api.polls > 2)
    api.next_update_id = 7
    api.say(42, "two")
    assert rig.hear(2)[1].text == "two"


def test_a_send_does_not_wait_for_the_poll(rig, api):
    rig.listen()
    rig.until(lambda: api.polls)
    rig.send("hello")
    rig.run(rig.line.typing(ME))
    assert (api.sent[0].to, api.typing, api.polls) == (42, [42], 1)


@pytest.mark.parametrize(
    ("text", "fields", "expected"),
    [
        ("/status@Hermit_Test_Bot", {}, "/status"),
        ("pause\nnow", FORWARDED, "> pause\n> now"),
        ("pause", {"via_bot": BOT | {"id": 5}}, "> pause"),
        ("", {"voice": {"file_id": "f", "file_unique_id": "f", "duration": 1}}, ""),
        ("", {"connected_website": "a.example"}, None),
        ("", {"kind": "edited_message", "location": {"latitude": 1, "longitude": 2}}, None),
        ("/pause", {"kind": "channel_post", "chat": GROUP}, None),
        ("pause", {"from": BOT | {"id": 5}}, None),
        ("pause", {"chat": GROUP}, None),
        ("/pause", {"chat": GROUP}, "/pause"),
        ("/why@hermit_test_bot x", {"chat": GROUP}, "/why x"),
        ("/pause@other_bot", {"chat": GROUP}, None),
        ("try /pause", {"chat": GROUP}, None),
        ("@hermit_test_bot, pause", {"chat": GROUP}, "pause"),
        ("🦀 hello @hermit_test_bot", {"chat": GROUP}, "🦀 hello"),
        ("is @hermit_test_bot up?", {"chat": GROUP}, "is @hermit_test_bot up?"),
        ("@hermit_test_bot2 pause", {"chat": GROUP}, None),
        ("me@hermit_test_bot", {"chat": GROUP}, None),
        ("/pause", {"chat": GROUP} | FORWARDED, None),
        ("/pause", {"chat": GROUP, "sender_chat": {"id": GROUP, "type": "supergroup"}}, None),
    ],
)
def test_what_is_heard(text, fields, expected):
    api = TelegramApi(port=1)
    api.say(42, text, **fields)
    heard = incoming_message([Update.de_json(api.unconfirmed[0], None)], User(**BOT))
    assert (heard and heard.text) == expected


def test_a_reply_in_a_group_is_heard_from_that_group(rig, api):
    group = ChatAddress(str(GROUP))
    asked = rig.send("Which?", to=group)
    api.say(42, "lunch?", chat=GROUP)
    api.say(42, "the first", replies_to=api.sent[0])
    [heard] = rig.hear(1)
    assert (heard.chat, heard.text, heard.replies_to) == (group, "the first", asked)


@pytest.mark.parametrize("attachment", [None, DIFF])
@pytest.mark.parametrize(
    "text",
    ["🦀 *a* <b>b</b> @someone (/pause) /x@some_bot é@other https://a.example", "@abcde " * 130],
)
def test_text_stays_text(rig, api, text, attachment):
    rig.send(text, attachment=attachment)
    [sent] = api.sent
    assert (sent.text, sent.live) == (text, [])
    assert "parse_mode" not in sent.request
    assert attachment or json.loads(sent.request["link_preview_options"])["is_disabled"]


def test_links_paths_and_mail_addresses_are_left_unmarked(rig, api):
    rig.send("https://a.example/b/c me@a.example /usr/bin and/or \udcff")
    assert json.loads(api.sent[0].request.get("entities", "[]")) == []


def test_each_piece_of_a_long_text_is_taken(rig, api):
    text = "🦀" * 5000
    for piece in rig.line.split(text):
        rig.send(piece)
    assert [len(sent.text) for sent in api.sent] == [2048, 2048, 904]


def test_a_file_with_a_short_text_is_one_message(rig, api):
    rig.send("🦀" * 512, buttons=BUTTONS, attachment=DIFF)
    rig.send("Nothing changed", attachment=ChatFile("empty.diff", b""))
    full, empty = api.sent
    assert (full.text, full.buttons, full.attachment) == ("🦀" * 512, ["Approve", "Reject"], DIFF)
    assert empty.attachment == ("empty.diff", b"\n")


def test_a_file_with_a_long_text_arrives_once_and_a_reply_to_either_half_counts(rig, api):
    api.fail_next(1, None)
    api.fail_next(1, 429)
    with pytest.raises(Unavailable):
        rig.send("🦀" * 513, buttons=BUTTONS, attachment=DIFF)
    asked = rig.send("🦀" * 513, buttons=BUTTONS, attachment=DIFF)
    file, text = api.sent
    assert (file.attachment, text.text, text.buttons) == (DIFF, "🦀" * 513, ["Approve", "Reject"])
    rig.restart()
    api.say(42, "fine", replies_to=file)
    api.say(42, "fine", replies_to=text)
    assert [heard.replies_to for heard in rig.hear(2)] == [asked, asked]
    assert rig.memory.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("how", "kind", "words"),
    [
        (429, Unavailable, "too often"),
        (500, Unavailable, "Internal Server Error"),
        ("drop", Unavailable, "cannot be reached"),
        ((502, f"<html>/bot{TOKEN}</html>".encode()), Unavailable, "502"),
        ((200, b"<html>Log in to the wifi</html>"), Unavailable, "not Telegram's"),
        ((403, b"[]"), Unavailable, "not Telegram's"),
        ((404, b"<html>"), BadToken, "api_url"),
        ((413, b"<html>"), Undeliverable, "size"),
        ((200, {"ok": True, "result": {"a": 1}}), Unavailable, "library failed"),
        (Refusal(403, "Forbidden: bot was blocked by the user"), Undeliverable, "Unblock"),
        (Refusal(400, "Bad Request: chat not found"), Undeliverable, "press Start"),
        (Refusal(400, "Bad Request", migrate_to_chat_id=-1009), Undeliverable, "use -1009"),
        (Refusal(400, f"Bad Request:\n/bot{TOKEN}"), Undeliverable, "Bad Request"),
    ],
)
def test_a_failed_send_says_why_and_the_next_one_works(rig, api, how, kind, words):
    api.fail_next(1, how)
    with pytest.raises(kind) as caught:
        rig.send("hello")
    assert_fit_to_show(caught, words)
    assert getattr(caught.value, "retry_after", None) == (1 if how == 429 else None)
    rig.send("hello")
    assert len(api.sent) == 1


@pytest.mark.parametrize(
    ("token", "url", "words"),
    [
        (TOKEN + "x", "{}", "rejects the token"),
        ("", "{}", "TELEGRAM_BOT_TOKEN"),
        (f"<{TOKEN}>", "{}", "TELEGRAM_BOT_TOKEN"),
        (TOKEN, "{}/bot", "server's root"),
        (TOKEN, "127.0.0.1:1", "api_url"),
        (TOKEN, "http://127.0.0.1:port", "api_url"),
    ],
)
def test_a_bad_token_or_address_is_one_line(rig, api, token, url, words):
    rig.restart(token, url.format(api.url))
    with pytest.raises(BadToken) as caught:
        rig.run(rig.line.open())
    assert_fit_to_show(caught, words)


def test_a_server_that_never_answers_is_given_up(rig, monkeypatch):
    monkeypatch.setattr(requests, "PATIENCE", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        rig.restart(url=f"http://127.0.0.1:{mute.getsockname()[1]}")
        with pytest.raises(Unavailable) as caught:
            rig.run(rig.line.open())
    assert_fit_to_show(caught, "in time")


def test_a_webhook_and_another_reader_are_told_apart(rig, api):
    api.webhook = True
    rig.listen()
    with pytest.raises(MessagesDiverted, match="deleteWebhook"):
        rig.end_of_listening()
    api.webhook = False
    rig.listen()
    rig.until(lambda: api.polls)
    api.answer(f"/bot{TOKEN}/getUpdates", {})
    with pytest.raises(MessagesDiverted, match="Another program"):
        rig.end_of_listening()


def test_an_answer_stays_in_its_topic_for_as_long_as_that_exists(rig, api):
    api.say(42, "lunch?", chat=GROUP, topic=7)  # it replies to a topic that the bot has started
    api.say(42, "/status", chat=GROUP, topic=7)
    api.say(42, "/status", chat=GROUP, message_thread_id=8)  # a chain of replies is no topic
    in_topic, outside = rig.hear(2)
    assert (in_topic.text, in_topic.replies_to, outside.chat.topic) == ("/status", None, None)
    rig.send("🦀" * 513, to=in_topic.chat, buttons=BUTTONS, attachment=DIFF)
    api.press(42, api.sent[1], "Reject")
    assert rig.hear(3)[2].chat == in_topic.chat
    api.deleted_topics.add(7)
    rig.send("Late", to=in_topic.chat)
    assert [sent.message.get("message_thread_id") for sent in api.sent] == [7, 7, None]


def test_whoever_adds_the_bot_to_a_group_is_told_what_privacy_mode_hides(rig, api):
    api.privacy_mode, api.administers = True, {GROUP - 1}
    api.say(42, "", chat=GROUP - 1, new_chat_members=[BOT])
    api.say(42, "", chat=GROUP, new_chat_members=[BOT | {"id": 5}])
    api.say(42, "@hermit_test_bot pause", chat=GROUP)
    api.say(42, "", chat=GROUP, new_chat_members=[BOT])
    [heard] = rig.hear(1)
    assert (heard.user, heard.chat) == ("42", ChatAddress(str(GROUP)))
    assert "/pause@hermit_test_bot" in heard.problem and "/setprivacy" in heard.problem
    assert rig.run(rig.line.hearing_problem(ME)) is None
    api.privacy_mode = False
    assert rig.run(rig.line.hearing_problem(heard.chat)) is None


def test_an_album_is_one_message_though_its_parts_come_in_two_polls(rig, api, monkeypatch):
    async def second_part_comes(seconds):
        if len(api.files) == 1:
            api.send_file(42, b"two", "b.pdf", "@hermit_test_bot compare", **album)

    album = {"chat": GROUP, "media_group_id": "9"}
    monkeypatch.setattr(
        transport, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": second_part_comes})
    )
    api.send_file(42, b"one", **album)
    [heard] = rig.hear(1)
    assert (heard.text, [file.name for file in heard.files]) == ("compare", ["photo.jpg", "b.pdf"])
    assert api.downloads == []
    rig.restart()
    assert [rig.run(rig.line.download(file)) for file in heard.files] == [b"one", b"two"]


def test_a_download_that_fails_says_why_without_the_token(rig, api, user, monkeypatch):
    def refuse():
        raise Refusal(502, "Bad Gateway")

    api.send_file(42, b"12345", size=0)
    [file] = rig.hear(1)[0].files
    monkeypatch.setattr(incoming_files, "MAX_BYTES", 4)
    for before, kind, words in [(None, Undeliverable, "20 MB"), (refuse, Unavailable, "502")]:
        api.before_download = before
        with pytest.raises(kind) as caught:
            rig.run(rig.line.download(file))
        assert_fit_to_show(caught, words)


def test_a_file_is_read_where_a_local_server_has_put_it(rig, api, user):
    (user / "photo").write_bytes(b"pixels")
    api.send_file(42, user / "photo", size=6)
    assert rig.run(rig.line.download(rig.hear(1)[0].files[0])) == b"pixels"
