"""Pictures and files on their way from the phone to the agent."""

import sys
import threading

import pytest

from hermit.channels.chat.inbox import Inbox
from hermit.channels.incoming_files import MAX_BYTES, with_safe_names
from hermit.channels.transport import ChatAddress, IncomingFile, IncomingMessage
from hermit.model.settings.channels import ChatService
from hermit.store.home import Home
from hermit.store.local import outbox
from hermit.store.local.chats import Chat
from tests.support.channels.phone import ME, STRANGER
from tests.support.rig import PATIENCE, wait_for

PHOTO = IncomingFile(name="photo.jpg", size=3, source="one")


@pytest.fixture
def place(home):
    return Home.at(home.root)


def receive(place, text, *files):
    chat = ChatAddress("42", is_user=True)
    message = IncomingMessage(id="1", user="42", chat=chat, text=text, files=files)
    Inbox(place).add(ChatService.TELEGRAM, message)


def for_the_agent(place):
    return Chat(place, "telegram-user-42").waiting()


def test_names_are_made_safe_and_different():
    expected = {
        "../../.git/config": "config",
        "C:\\Users\\me\\Plan B.pdf": "Plan_B.pdf",
        "..": "file",
        "": "file-2",
        "-rf $(x)\n\0.sh": "rf_x_.sh",
        ".envrc": "envrc",
        "Größe\N{RIGHT-TO-LEFT OVERRIDE}.png": "Größe_.png",
        "photo.jpg": "photo.jpg",
        "PHOTO.jpg": "PHOTO-2.jpg",
        "写" * 300 + ".txt": "写" * 50 + ".txt",
    }
    files = with_safe_names([IncomingFile(name=name, source="") for name in expected])
    assert [file.name for file in files] == list(expected.values())


def test_a_crash_at_any_step_loses_and_doubles_nothing(place, monkeypatch):
    downloaded = []
    while len(downloaded) < 2:  # each time as after a restart, with the message delivered again
        receive(place, "remember this", PHOTO, IncomingFile(name="photo.jpg", source="two"))
        missing = Inbox(place).handle_all()
        downloaded.append(missing.file.source)
        Inbox(place).save_file(missing, missing.file.source.encode())
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Inbox, "_mark_done", lambda *arguments: sys.exit())
        Inbox(place).handle_all()
    assert Inbox(place).handle_all() is None

    [message] = for_the_agent(place)
    assert (message.text, downloaded) == ("remember this", ["one", "two"])
    assert not (place.private / "channels/downloads").exists()
    chat = Chat(place, "telegram-user-42")
    chat.hand_over_files(message)
    kept = {file.name: file.read_bytes() for file in chat.received_folder(message).iterdir()}
    assert kept == {"photo.jpg": b"one", "photo-2.jpg": b"two"}


@pytest.mark.parametrize(
    ("text", "files", "words"),
    [
        (
            "look",
            [IncomingFile(name="a.mov", size=MAX_BYTES + 1, source="")],
            "a.mov: it is larger",
        ),
        ("look", [PHOTO] * 11, "at most 10 files"),
        ("/help", [PHOTO], "Only the words were used"),
        ("pause", [PHOTO], "Paused"),
    ],
)
def test_what_the_agent_will_not_get_is_answered_without_a_download(place, text, files, words):
    receive(place, text, *files)
    assert Inbox(place).handle_all() is None
    [reply] = outbox.notices(place)
    assert words in reply.text and for_the_agent(place) == []


def test_a_failed_download_is_answered_and_its_caption_goes_nowhere(place):
    receive(place, "look", PHOTO)
    Inbox(place).give_up_on(Inbox(place).handle_all(), "it is gone")
    assert Inbox(place).handle_all() is None
    [reply] = outbox.notices(place)
    assert reply.text.startswith("I could not take photo.jpg: it is gone. So the agent got nothing")
    assert for_the_agent(place) == []


def test_a_file_reaches_the_agent_and_its_download_does_not_delay_a_pause(home, phone):
    home.script_profile("reader", "cat received-*/*; tail -n 9 | grep -o 'what is it'")
    home.configure(chat={"profile": "reader"})
    may_download = threading.Event()
    phone.api.before_download = lambda: may_download.wait(PATIENCE)
    home.start_watcher()
    phone.api.send_file(STRANGER, b"not for you")
    phone.api.send_file(ME, b"a crab\n", "../notes.txt", "what is it")
    wait_for(lambda: phone.api.downloads)
    phone.say("pause")
    wait_for((home.root / "state/pauses/operator.yaml").exists)
    phone.say("resume")
    may_download.set()
    wait_for(lambda: "a crab\nwhat is it" in [each.text for each in phone.api.sent])
    assert len(phone.api.downloads) == 1 and "a crab" not in home.git("log", "-p")
