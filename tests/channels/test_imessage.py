"""The iMessage channel, against a stand-in for the program `imsg`."""

import asyncio
import json
import re
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from hermit.channels.imessage.saved_state import StartTimes
from hermit.channels.imessage.transport import IMessageTransport
from hermit.channels.transport import (
    BadToken,
    ChatAddress,
    ChatFile,
    OutgoingMessage,
    Unavailable,
    Undeliverable,
)
from hermit.model.settings.channels import canonical_handle
from tests.support.channels.imsg_mac import ME, STRANGER, Mac
from tests.support.rig import PATIENCE, wait_for

MY_CHAT = ChatAddress(ME, is_user=True)
NO_ACCESS = [-32002, "The database is unavailable"]


@pytest.fixture
def mac(user, monkeypatch):
    return Mac(user / "mac", monkeypatch)


@pytest.fixture
def transport(mac):
    return IMessageTransport(mac.folder / "state.json", [ME])


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def hear(mac, transport, happen=lambda: None):
    """Listen, call `happen` once imsg watches, and return each message that was passed on, once."""
    heard, before = {}, mac.subscriptions

    async def keep(message):
        heard.setdefault(message.id, message)

    async def listen():
        async def until(condition):
            while not condition():
                await asyncio.wait([listening], timeout=0.005)
                assert not listening.done() or listening.result()

        listening = asyncio.create_task(transport.listen(keep))
        await until(lambda: mac.subscriptions > before)
        await asyncio.to_thread(happen)
        last = mac.receive(STRANGER, "that is all")
        await until(lambda: last in heard)
        del heard[last]
        listening.cancel()
        await asyncio.wait([listening])

    asyncio.run(asyncio.wait_for(listen(), PATIENCE))
    return list(heard.values())


def send(transport, text, **parts):
    return asyncio.run(transport.send(MY_CHAT, OutgoingMessage(text=text, **parts)))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("+1 (415) 555-0142", ME),
        ("\u202a+1\u00a0415\u2011555\u20110142\u202c", ME),
        ("tel:+1.415.555.0142", ME),
        ("+44 (0)20 7946 0958", "+442079460958"),
        (" Me.Too+x@Example.COM", "me.too+x@example.com"),
        *[(each, None) for each in ("4155550142", "12345", "Mum", "*", "", "../x@example.com")],
    ],
)
def test_a_handle_is_read_as_people_type_it(typed, expected):
    assert canonical_handle(typed) == expected


def test_only_imessages_from_people_in_private_chats_are_passed_on(mac, transport):
    def happen():
        mac.receive(ME, "in a group", is_group=True, chat_identifier="chat1")
        mac.receive(ME, "typed on the Mac", is_from_me=True)
        mac.receive(ME, "no sender", chat_identifier=STRANGER, destination_caller_id=ME)
        mac.receive(ME, "")
        mac.receive("BANK", "from no handle", service="SMS")
        mac.receive(ME, "approve x", service="SMS")
        mac.receive(ME, "approve y", service="RCS")
        mac.receive("Me@Example.com", "hello", reply_to_guid="the previous message")

    forged, hello = hear(mac, transport, happen)
    assert (forged.user, forged.text) == (ME, "") and "can be forged" in forged.problem
    assert (hello.user, hello.text, hello.replies_to) == ("me@example.com", "hello", None)


def test_in_a_chat_with_oneself_hermit_does_not_hear_itself_and_replies_count(mac, transport):
    mac.sign_in_as(ME)
    first = send(transport, "pause", attachment=ChatFile("x.diff", b"+one"))
    first_copy = mac.rows[1]["guid"]
    second = send(transport, "pause")
    for guid in (first_copy, second):
        mac.receive(ME, "yes", thread_originator_guid=guid, destination_caller_id=ME)
    assert [(each.text, each.replies_to) for each in hear(mac, transport)] == [
        ("yes", first),
        ("yes", second),
    ]
    assert {row["via"] for row in mac.sent} == {"imessage"}


def test_it_catches_up_after_downtime_and_never_on_old_history(mac, transport):
    mac.receive(ME, "before the channel was set up", at=days_ago(0.001))
    assert hear(mac, transport, lambda: mac.receive(ME, "from iCloud", at=days_ago(400))) == []
    (mac.folder / "rows").unlink()  # Messages has rebuilt its database
    mac.receive(ME, "one")
    mac.receive(STRANGER, "not allowed")
    mac.receive(ME, "two")
    assert [each.text for each in hear(mac, transport)] == ["one", "two"]


def test_catching_up_has_bounds_and_starts_anew_for_a_user_who_was_removed(user):
    times, now = StartTimes(user / "state.json"), datetime.now(UTC)
    times.follow(ME, now - timedelta(days=90))
    assert times.follow_only([ME], now) == {ME: now - timedelta(days=30)}
    times.note_received(ME, now)
    assert times.follow_only([ME], now) == {ME: now - timedelta(days=1)}
    times.follow_only([], now)
    assert times.follow_only([ME], now) == {ME: now}


def test_a_photo_is_waited_for_and_becomes_a_jpeg(mac, transport):
    files = [mac.folder / name for name in ("IMG_1.HEIC", "a.pdf", "1.pluginPayloadAttachment")]
    for file in files:
        file.write_bytes(b"bytes")
    mac.install("sips", '{ echo "$3"; cat "$4"; } > "$6"')
    [heard] = hear(mac, transport, lambda: mac.receive(ME, "look", files=files))
    photo, document = heard.files
    assert (heard.text, photo.name, document.size) == ("look", "IMG_1.jpg", 5)
    assert asyncio.run(transport.download(photo)) == b"jpeg\nbytes"
    files[1].unlink()
    with pytest.raises(Unavailable, match="does not have it"):
        asyncio.run(transport.download(document))


@pytest.mark.parametrize(
    ("failures", "kind", "words"),
    [
        ({"*": NO_ACCESS}, BadToken, "give Full Disk Access"),
        ({"*": [-32603, "denied\n\nIt requires Full Disk Access"]}, BadToken, "give Full Disk"),
        ({"message.send_status": [-32601, "message.send_status"]}, BadToken, "too old"),
        ({"send": [-32603, "AppleScript failed: (-1743)"]}, BadToken, "Automation"),
        ({"send": [-32001, {"retry_safe": False}]}, Undeliverable, "cannot tell whether"),
        ({"send": [-32603, "AppleScript failed:\nno account"]}, Unavailable, "no account"),
        ("exit 1", Unavailable, "ended unexpectedly"),
        ("echo Usage: imsg", Unavailable, "does not know"),
    ],
)
def test_a_failure_is_one_line_with_its_fix(mac, transport, failures, kind, words):
    if isinstance(failures, str):
        mac.install("imsg", failures)
    else:
        mac.fail(failures)
    with pytest.raises(kind, match=words) as caught:
        asyncio.run(transport.open())
        send(transport, "hello")
    assert "\n" not in str(caught.value)


def test_setup_names_a_missing_program_and_the_config_a_bad_handle(home):
    assert "brew install steipete/tap/imsg" in home.attempt("channel.setup", "iMessage").err
    home.write("state/config.yaml", "channels:\n  imessage:\n    allowed_users: [4155550142]\n")
    [problem] = home.problems()
    assert problem["line"] == 3 and "country code" in problem["message"]


def test_it_is_paired_and_a_question_is_answered_in_words(mac, home):
    setup = home.spawn("channel.setup", "imessage", stdout=subprocess.PIPE, text=True)
    code = re.search(r"\d{8}", setup.stdout.readline())[0]
    wait_for(lambda: mac.subscriptions)
    mac.receive(STRANGER, code, service="SMS")
    mac.receive(ME, code)
    assert f"Paired with user {ME}" in setup.communicate()[0]
    assert home.json("config.get", "channels.imessage.allowed_users")["value"] == [ME]
    assert "You are paired" in mac.next()["text"]
    mac.receive(ME, "extend 5")  # before the watcher runs

    home.script_profile("asker", "hermit worker.block --reason Which? --option Red --option Blue")
    home.card("x", assignee="asker")
    home.start_watcher()
    question, extended = sorted([mac.next(), mac.next()], key=lambda row: "$" in row["text"])
    assert "$30.00" in extended["text"]
    assert question["text"].endswith(
        "- Red\n- Blue\nReply to this message to answer, or send: answer x TEXT"
    )
    wait_for(lambda: not list(home.private.glob("outbox/*.json")))
    mac.receive(STRANGER, "pause")
    mac.receive(ME, "blue", thread_originator_guid=question["guid"])
    assert "x is in" in mac.next()["text"]
    events = home.json("card.show", "x")["events"]
    assert [each["text"] for each in events if each["event"] == "commented"] == ["Blue"]
    assert not (home.root / "state/pauses/operator.yaml").exists()


@pytest.mark.long
def test_with_no_list_nobody_is_heard_and_doctor_names_each_fault(mac, home):
    def fault():
        findings = json.loads(home.attempt("doctor", "--quick", "--json").out)["findings"]
        [found] = (each for each in findings if each["check"] == "channels")
        return found["message"]

    home.write("state/config.yaml", "channels:\n  imessage:\n    allowed_users: []\n")
    watcher = home.spawn("watcher.run", stdout=subprocess.PIPE, text=True)
    wait_for(lambda: mac.subscriptions)
    mac.receive(ME, "pause")
    assert any(f"user {ME} is not in allowed_users" in line for line in watcher.stdout)
    assert not (home.root / "state/pauses/operator.yaml").exists() and mac.sent == []
    assert "no allowed_users" in fault()
    mac.fail({"*": NO_ACCESS})
    assert "Full Disk Access" in fault()
    watcher.terminate()
    watcher.communicate()
