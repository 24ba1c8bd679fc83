"""The outbox and its courier, in this process."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from hermit.channels.notices import composing
from hermit.channels.notices.outbox_sender import OutboxSender
from hermit.channels.notices.routes import DesktopRoute, Route
from hermit.channels.settings import ResolvedChannels
from hermit.channels.transport import BadToken
from hermit.model.notice import Notice, Topic
from hermit.model.settings.config import Config
from hermit.store.home import Home
from hermit.store.local import outbox

SETTINGS = ResolvedChannels(config=Config(active_hours="00:00-00:00"), secrets={})


class Kept(Route):
    """It keeps the keys of each parcel."""

    name = "push"

    def __init__(self, home):
        super().__init__(home, SETTINGS)
        self.got = []

    async def send(self, batch, message):
        self.got.append([notice.key for notice in batch])


class Desktop(Kept, DesktopRoute):
    name = "desktop"


class Bot(Kept):
    name, in_chat = "telegram", True


@pytest.fixture
def place(home):
    return Home.at(home.root)


def notice(key, topic=Topic.AGENT, **fields):
    at = datetime.now(UTC) - timedelta(seconds=30)
    return Notice(at=at, topic=topic, text=key, key=key, **fields)


def deliver(sender, patience=60):
    with suppress(TimeoutError):
        asyncio.run(asyncio.wait_for(sender.run(once=True), patience))


def test_five_a_minute_holds_though_each_delivery_has_its_own_process(place):
    push = Kept(place)
    for key in "abcdef":
        outbox.post(place, notice(key))
        deliver(OutboxSender(place, SETTINGS, [push]), 0.3 if key == "f" else 60)
    assert push.got == [[key] for key in "abcde"]
    assert [each.key for each in outbox.notices(place)] == ["f"]


def test_the_desktop_shows_each_once_and_leaves_it_for_the_bot_even_if_push_is_primary(place):
    desktop, bot = Desktop(place), Bot(place)
    bot.backoff.fail(BadToken("refused"))
    sender = OutboxSender(place, SETTINGS, [desktop, bot])
    for keys in ("abcd", "e"):
        for key in keys:
            outbox.post(place, notice(key))
        deliver(sender)
    assert desktop.got == [list("abcd"), ["e"]] and len(outbox.notices(place)) == 5


def test_posting_what_is_never_dropped_does_not_read_the_whole_outbox(place, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_WAITING", 2)
    monkeypatch.setattr(outbox, "notices", lambda home: pytest.fail("it was read"))
    for key in "abcd":
        outbox.post(place, notice(key, Topic.REVIEW))
    assert len(list(outbox.folder(place).iterdir())) == 4


def test_a_digest_looks_at_the_board_once_and_goes_even_if_that_fails(place, monkeypatch):
    looks = []

    def look(index):
        looks.append(index)
        raise OSError("the disk is failing")

    monkeypatch.setattr(composing, "read_home", look)
    batch = [notice(f"c{n}", Topic.REVIEW, card=f"c{n}", with_diff=True) for n in range(20)]
    file = composing.compose(place, batch, SETTINGS.redactor, in_chat=True).attachment.data
    assert len(looks) == 1 and b"the disk is failing" in file and b"send: diff c19" in file
