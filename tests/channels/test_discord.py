"""The real discord.py against the stand-in for Discord."""

import asyncio
import logging
import socket
import traceback
import warnings
from contextlib import asynccontextmanager
from unittest.mock import ANY

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermit.channels.notices.splitting import utf16_length
from hermit.channels.transport import (
    BadToken,
    Button,
    ChatAddress,
    ChatFile,
    IncomingMessage,
    OutgoingMessage,
    Unavailable,
    Undeliverable,
)
from tests.support.channels.discord_api import BOT, CHANNEL, TOKEN, DiscordApi
from tests.support.rig import PATIENCE

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "'audioop' is deprecated")  # discord.py imports it
    from hermit.channels.discord import gateway, messages
    from hermit.channels.discord.transport import DiscordTransport

ME, ROOM = ChatAddress("42", is_user=True), ChatAddress(CHANNEL)
HELLO = OutgoingMessage(text="hello")
CHOICE = OutgoingMessage(
    text="Merge?", buttons=(Button("Yes", "approve:x"), Button("No", "reject:x"))
)
MENTION = f"<@{BOT['id']}>"


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.005)


class Rig:
    def __init__(self, api, memory, runner):
        self.api, self.memory, self.run = api, memory, runner.run
        self.heard, self.lines = [], []

    def line(self, token=TOKEN, url=None, users=("42", "43")):
        self.lines.append(DiscordTransport(token, url or self.api.url, self.memory, users))
        return self.lines[-1]

    async def hear(self, heard):
        self.heard.append(heard)

    @asynccontextmanager
    async def listening(self, line, hear=None):
        await line.open()
        logins = self.logins()
        task = asyncio.create_task(line.listen(hear or self.hear))
        try:
            await until(lambda: self.logins() > logins or task.done())
            yield task
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def logins(self):
        return self.api.gateway.identifies + self.api.gateway.resumes

    async def texts(self):
        """All that has been heard, once nothing is on its way."""
        last = self.api.say(43, "that is all")
        await until(lambda: self.heard and self.heard[-1].id == last)
        self.heard.pop()
        return [heard.button or heard.text for heard in self.heard]


@pytest.fixture
def api():
    made = DiscordApi()
    yield made
    made.close()


@pytest.fixture
def rig(api, user, monkeypatch, caplog):
    """It also checks that no name is looked up, and that the token is in no log."""
    looked_up, look_up = [], socket.getaddrinfo

    def refuse(host, *arguments, **options):
        if host == "127.0.0.1":  # which is no name
            return look_up(host, *arguments, **options)
        looked_up.append(host)
        raise socket.gaierror(host)

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(gateway, "SECONDS_BETWEEN_CONNECTIONS", 0)
    monkeypatch.setattr(gateway, "SECONDS_BETWEEN_SESSIONS", 0)
    caplog.set_level(logging.DEBUG)
    with asyncio.Runner() as runner:
        made = Rig(api, user / "private/discord.json", runner)
        yield made
        for line in made.lines:
            runner.run(line.close())
    assert looked_up == []
    assert not any(TOKEN in record.getMessage() for record in caplog.get_records("call"))


def story(test):
    """Run a test that is a coroutine."""

    def run(rig):
        rig.run(test(rig, rig.api))

    return run


def failure(rig, kind, coroutine):
    with pytest.raises(kind) as caught:
        rig.run(coroutine)
    assert TOKEN not in "".join(traceback.format_exception(caught.value))
    assert "\n" not in str(caught.value)
    assert "; " in str(caught.value)
    return caught.value


@story
async def test_a_message_arrives_with_its_buttons_and_attachment(rig, api):
    line = rig.line(token=f"{TOKEN}\r\n", url=f"{api.url}/")
    assert await line.open() == await line.open() == "hermit"
    buttons = (*(Button(str(n), "x" * 64) for n in range(9)), Button("😀" * 50, ""))
    diff = ChatFile('fix "it"\n.diff', b"\xff" * 8_000_000)
    id = await line.send(ME, OutgoingMessage(text="Look", buttons=buttons, attachment=diff))
    await line.typing(ROOM)
    [sent] = api.sent
    assert (sent.id, sent.to, sent.text) == (id, 42, "Look")
    assert sent.buttons == [*"012345678", "😀" * 39 + "…"]
    assert sent.attachment == ("fix__it__.diff", diff.data)
    assert api.typing == [int(CHANNEL)]


MARKUP = [
    *("**a** _b_ ~~c~~ ||d|| `e`", "```\ncode\n```", "\\*", "\\", "[a](https://example.org/a_b)"),
    *("@everyone", "<@42>", "<@&1>", "<#1>", "<t:1:R>", ":smile:", "<https://example.org>"),
    *("\n# a", "\n-# a", "\n> a", "\n>>> a", "\n  - a", "\n1. a", "https://", "*", "😀", " ", "\n"),
]


def test_text_is_never_markup(rig):
    line = rig.line()

    @given(st.lists(st.sampled_from(MARKUP), min_size=1), st.sampled_from([1, 40]))
    def check(parts, times):
        pieces = line.split("".join(parts) * times)
        assert "".join("".join(pieces).split()) == "".join("".join(parts).split()) * times
        for piece in pieces:
            rig.run(line.send(ME, OutgoingMessage(text=piece)))
            assert rig.api.sent[-1].text == piece
            assert rig.api.sent[-1].is_plain

    check()


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("fix-it: 1.5 > 1, #3", "fix-it: 1.5 > 1, #3"),
        ("See https://example.org/a_b_c.", "See <https://example.org/a_b_c>."),
        ("1. a_b\n - c", "1\\. a\\_b\n \\- c"),
    ],
)
def test_only_markup_is_escaped_and_links_stay_whole(text, sent):
    assert messages.escape(text) == sent


def test_escapes_and_emoji_count_against_the_limit():
    assert [len(piece) for piece in messages.split("*" * 1001)] == [1000, 1]
    assert [utf16_length(piece) for piece in messages.split("😀" * 1001)] == [2000, 2]


@pytest.mark.parametrize(
    ("how", "kind"),
    [
        *((how, Unavailable) for how in (429, 500, 502, 503, 403, "drop", "drop after")),
        (400, Undeliverable),
        (401, BadToken),
    ],
)
def test_a_failed_send_says_why_and_its_retry_arrives_once(rig, api, how, kind):
    line = rig.line()
    api.retry_after = 600.5
    api.fail_next(1, how)
    error = failure(rig, kind, line.send(ME, HELLO))
    assert getattr(error, "retry_after", None) == (600.5 if how == 429 else None)
    id = rig.run(line.send(ME, HELLO))
    assert [sent.id for sent in api.sent] == [id]
    assert rig.run(line.send(ME, HELLO)) != id  # this one is meant


def test_an_address_that_takes_nothing_is_undeliverable(rig, api):
    line = rig.line()
    api.closed_to.add(42)
    api.forbidden.add(CHANNEL)
    for to, fix in (
        (ME, "allow direct"),
        (ROOM, "add the bot"),
        (ChatAddress("1"), "check the ids"),
    ):
        assert fix in str(failure(rig, Undeliverable, line.send(to, HELLO)))


@pytest.mark.parametrize("token", [f"{TOKEN}x", f"{TOKEN}\nx", f"“{TOKEN}”", ""])
def test_a_bad_token_is_one_line(rig, token):
    assert "DISCORD_BOT_TOKEN" in str(failure(rig, BadToken, rig.line(token).open()))


@pytest.mark.parametrize("ending", ["/elsewhere", "999999"])
def test_a_wrong_address_is_one_line(rig, api, ending):
    assert "api_url" in str(failure(rig, BadToken, rig.line(url=api.url + ending).open()))


def test_it_opens_after_an_outage(rig, api):
    line = rig.line()
    api.down()
    failure(rig, Unavailable, line.open())
    api.up()
    assert rig.run(line.open()) == "hermit"


@pytest.mark.parametrize(
    ("code", "kind"), [(4004, BadToken), (4011, BadToken), (4014, BadToken), (4008, Unavailable)]
)
def test_a_gateway_that_hangs_up_says_why(rig, api, code, kind):
    api.gateway.close_code = code
    failure(rig, kind, rig.line().listen(rig.hear))


def test_it_stops_before_discord_would_revoke_the_token(rig, api):
    api.gateway.sessions_left = 3
    assert failure(rig, Unavailable, rig.line().listen(rig.hear)).retry_after == 3600
    assert api.gateway.identifies == 0


@story
async def test_it_hears_people_in_private(rig, api):
    line = rig.line()
    async with rig.listening(line):
        await rig.texts()
        question = await line.send(ME, HELLO)
        answer = api.say(42, "blue", replies_to=question)
        api.redeliver()
        api.edit()
        api.edit("red")
        api.say(42, "a bot", author={"id": "5", "bot": True})
        api.say(42, "a webhook", webhook_id="6")
        api.say(42, "a pin", type=6)
        api.say(42, "", message_snapshots=[{"message": {"content": "approve x\npause"}}])
        api.say(7, "a stranger, with a code for the setup")
        texts = await rig.texts()
    assert texts == [
        "blue",
        "blue",
        "red",
        "> approve x\n> pause",
        "a stranger, with a code for the setup",
    ]
    expected = IncomingMessage(
        id=answer, user="42", chat=ME, text="blue", replies_to=question, sent_at=ANY
    )
    assert rig.heard[:2] == [expected, expected]
    assert rig.heard[2].edits == answer != rig.heard[2].id


@pytest.mark.parametrize("may_read", [False, True])
def test_a_reply_with_its_ping_off_is_read_or_else_explained(rig, api, may_read):
    async def reply():
        async with rig.listening(line := rig.line()):
            question = await line.send(ROOM, CHOICE)
            api.say(42, "chatter", channel=CHANNEL)
            api.say(42, "blue", replies_to=question, channel=CHANNEL, ping=False)
            return await rig.texts()

    api.gateway.may_read_content = may_read
    assert rig.run(reply()) == ["blue" if may_read else ""]
    assert ("with the ping on" in str(rig.heard[0].problem)) is not may_read


@story
async def test_files_come_with_their_caption_and_are_downloaded_on_request(rig, api):
    async with rig.listening(rig.line()):
        api.say(42, "compare", files=[("a.png", b"one"), ("b.pdf", b"two")])
        assert await rig.texts() == ["compare"]
    first, second = rig.heard[0].files
    assert (first.name, first.size, await rig.line().download(second)) == ("a.png", 3, b"two")
    api.files.clear()
    with pytest.raises(Undeliverable, match="HTTP 404"):
        await rig.line().download(first)


@story
async def test_in_a_server_it_hears_only_what_is_meant_for_it(rig, api):
    line = rig.line()
    async with rig.listening(line):
        question = await line.send(ROOM, CHOICE)
        chatter = api.say(43, "pause", channel=CHANNEL)
        api.say(42, "pause", replies_to=chatter, channel=CHANNEL)
        api.say(42, f"{MENTION} status", replies_to=chatter, channel=CHANNEL)
        api.say(42, "blue", replies_to=question, channel=CHANNEL)
        api.press(42, api.sent[0], "No")
        assert await rig.texts() == ["status", "blue", "reject:x"]
    assert [heard.replies_to for heard in rig.heard] == [None, question, None]
    assert {(heard.user, heard.chat) for heard in rig.heard} == {("42", ROOM)}


@story
async def test_a_press_is_acknowledged_while_it_is_busy_and_outlives_a_restart(rig, api):
    await rig.line().send(ME, CHOICE)
    async with rig.listening(rig.line(), lambda heard: asyncio.Event().wait()):
        api.say(42, "before")
        id = api.press(42, api.sent[0], "Yes")
        await until(lambda: api.acknowledged == [id])
    api.say(42, "after")
    for _ in range(2):
        async with rig.listening(rig.line()):
            assert await rig.texts() == ["before", "approve:x", "after"]
    assert rig.heard[1] == IncomingMessage(id=id, user="42", chat=ME, button="approve:x")


@story
async def test_a_dropped_gateway_is_resumed_and_replays(rig, api):
    line = rig.line()
    api.gateway.heartbeat_interval = 0.05
    await line.send(ME, CHOICE)
    async with rig.listening(line):
        await rig.texts()
        await until(lambda: api.gateway.heartbeats > 2)
        for code in (None, 4000, 1000):
            api.drop_gateway(code)
            api.press(42, api.sent[0], "Yes")  # which no history holds
            await rig.texts()
        assert await rig.texts() == ["approve:x"] * 3
    assert (api.gateway.identifies, api.gateway.resumes) == (1, 3)


@story
async def test_an_invalid_session_is_made_up_for_from_history(rig, api):
    async with rig.listening(rig.line()):
        for code in (None, 4009):
            await rig.texts()
            api.drop_gateway(code, resumable=False)
            api.say(42, str(code))
        assert await rig.texts() == ["None", "4009"]
    assert (api.gateway.identifies, api.gateway.resumes) == (3, 0)


@story
async def test_an_outage_loses_nothing(rig, api):
    line = rig.line()
    async with rig.listening(line) as listening:
        api.down()
        api.say(42, "meanwhile")
        with pytest.raises(Unavailable):
            await listening
    api.up()
    async with rig.listening(line):
        assert await rig.texts() == ["meanwhile"]


@story
async def test_a_restart_reads_what_was_missed_in_order_but_a_first_start_nothing(rig, api):
    api.say(42, "long ago")
    api.say(42, f"{MENTION} long ago", channel=CHANNEL)
    line = rig.line()
    async with rig.listening(line):
        question = await line.send(ROOM, HELLO)
        assert await rig.texts() == []
    for number in range(210):
        if number % 50:
            api.say(42, str(number))
        else:
            api.say(42, "chatter", channel=CHANNEL)
            api.say(43, str(number), replies_to=question, channel=CHANNEL)
    async with rig.listening(rig.line()):
        assert await rig.texts() == [str(number) for number in range(210)]
    assert [heard.chat for heard in rig.heard[:2]] == [ROOM, ME]


@story
async def test_what_is_said_while_it_catches_up_keeps_its_order(rig, api):
    def talk(chat):
        if chat == 43:  # the chat with 42 has just been read
            api.before_history = None
            api.say(42, "first")
            api.say(43, "second")

    api.before_history = talk
    async with rig.listening(rig.line()):
        await until(lambda: rig.heard)
        assert await rig.texts() == ["first", "second"]


@story
async def test_what_hear_fails_on_is_passed_on_again(rig, api):
    async def fail(heard):
        raise OSError("no room")

    line = rig.line()
    async with rig.listening(line, fail) as listening:
        api.say(7, "once more")
        with pytest.raises(OSError, match="no room"):
            await listening
    async with rig.listening(line):
        assert await rig.texts() == ["once more"]


@story
async def test_a_chat_that_is_gone_does_not_silence_the_others(rig, api):
    await rig.line().send(ROOM, HELLO)
    api.forbidden.add(CHANNEL)
    line = rig.line()
    api.say(42, "status")
    async with rig.listening(line):
        assert await rig.texts() == ["status"]


@pytest.mark.parametrize("damage", ["", "[]", '{"read_up_to": [1]}', None])
def test_it_listens_though_its_memory_is_damaged_or_cannot_be_written(rig, api, damage):
    async def hears():
        async with rig.listening(rig.line()):
            api.say(42, "pause")
            return await rig.texts()

    if damage is None:
        rig.memory.parent.touch()
    else:
        rig.memory.parent.mkdir()
        rig.memory.write_text(damage)
    api.say(42, "long ago")
    assert rig.run(hears()) == ["pause"]
