"""Keeps each chat's waiting messages, conversation and log in the state directory."""

import json
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from hermit.model.fields.field_types import from_json, to_json
from hermit.model.fields.time_format import DAY
from hermit.model.notice import Notice, Topic
from hermit.model.sessions.chat import ChatMessage, ChatTurn, Conversation
from hermit.model.sessions.chat_events import ChatEvent
from hermit.store.home import Home
from hermit.store.local import outbox, private_records
from hermit.system.folders import remove_folder

REPLY = "reply.md"  # in a session's folder
FILES_KEPT_FOR = 30 * DAY
_EVENTS_KEPT = 30
_FILES, _RECEIPTS, _RECEIVED = "files", "receipts", "received-"


class Chat:
    """The files of one chat, such as a channel's or that of `hermit chat`."""

    def __init__(self, home: Home, name: str) -> None:
        self.home, self.name = home, name
        self.folder = chats_folder(home) / name

    @property
    def workspace(self) -> Path:
        """Return the directory in which the chat's agent runs."""
        return self.home.outside / "workspaces" / f"chat.{self.name}"

    def waiting(self) -> list[ChatMessage]:
        """Return the messages that wait for an answer, oldest first."""
        files = sorted(self.folder.glob("waiting/*.json"))
        return list(filter(None, (private_records.load(ChatMessage, file) for file in files)))

    def add(self, message: ChatMessage, files: Sequence[Path] = (), *, first: bool = False) -> None:
        """Queue a message with copies of its files, unless it is known, and wake the watcher.

        With `first`, the message goes to the front of the queue.
        """
        if self._file_of(message) is None and message.id != self.conversation().last_turn:
            chats_folder(self.home).mkdir(mode=0o700, parents=True, exist_ok=True)
            for file in files:
                self.extras_of(message, _FILES).mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, self.extras_of(message, _FILES) / file.name)
            name = f"{0 if first else time.time_ns()}-{message.id}.json"
            private_records.save(message, self.folder / "waiting" / name)
            self.home.runs.wake_watcher()

    def update(self, message: ChatMessage) -> None:
        """Replace the stored copy of a message, if it is still waiting."""
        if file := self._file_of(message):
            private_records.save(message, file)

    def remove(self, message: ChatMessage) -> None:
        """Remove a message from the queue, with what was kept for it."""
        if file := self._file_of(message):
            file.unlink(missing_ok=True)
        remove_folder(self.extras_of(message))

    def extras_of(self, message: ChatMessage, name: str = "") -> Path:
        """Return the folder of what is kept for a message while it waits, or an entry in it."""
        return self.folder / "extras" / message.id / name

    def add_receipt(self, message: ChatMessage, text: str) -> None:
        """Keep a line on what Hermit did for a message, which is to go with the answer."""
        self.extras_of(message).mkdir(parents=True, exist_ok=True)
        with open(self.extras_of(message, _RECEIPTS), "a", encoding="utf-8") as file:
            print(text, file=file)

    def receipts(self, message: ChatMessage) -> str:
        """Return the lines that `add_receipt` has kept, each only once."""
        file = self.extras_of(message, _RECEIPTS)
        lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
        return "\n".join(reversed(dict.fromkeys(reversed(lines))))

    def hand_over_files(self, message: ChatMessage) -> None:
        """Copy a message's files into the workspace, and delete old messages' files there.

        The agent can write in the workspace, so whatever is at the folder's path is replaced and
        never followed.
        """
        for folder in self.workspace.glob(f"{_RECEIVED}*"):
            is_old = folder.lstat().st_mtime < time.time() - FILES_KEPT_FOR
            if is_old or folder == self.received_folder(message):
                remove_folder(folder)
        if message.files:
            shutil.copytree(self.extras_of(message, _FILES), self.received_folder(message))

    def received_folder(self, message: ChatMessage) -> Path:
        """Return the folder in the workspace in which the agent finds a message's files."""
        return self.workspace / f"{_RECEIVED}{message.id}"

    def conversation(self) -> Conversation:
        """Return the saved state of the conversation, or a new one."""
        found = private_records.load(Conversation, self.folder / "conversation.json")
        return found or Conversation()

    def save(self, conversation: Conversation) -> None:
        """Save the state of the conversation."""
        private_records.save(conversation, self.folder / "conversation.json")

    def log(self, turn: ChatTurn) -> None:
        """Append a turn to the chat's log for its month."""
        with open(self.folder / f"{turn.at:%Y-%m}.jsonl", "a", encoding="utf-8") as file:
            file.write(json.dumps(to_json(turn)) + "\n")

    def exchanges_since(self, since: datetime) -> Iterator[ChatTurn]:
        """Yield the logged turns that are later than `since`."""
        months = (file for file in self.folder.glob("*.jsonl") if file.stem >= f"{since:%Y-%m}")
        for line in (line for file in months for line in file.read_bytes().splitlines()):
            with suppress(ValueError, TypeError):  # a crash may have cut a line short
                if (turn := from_json(ChatTurn, json.loads(line))).at > since:
                    yield turn

    def events(self) -> list[ChatEvent]:
        """Return the chat's latest events, oldest first."""
        files = sorted(self.folder.glob("events/*.json"))
        return list(filter(None, (private_records.load(ChatEvent, file) for file in files)))

    def add_event(self, event: ChatEvent) -> None:
        """Record an event and forget the oldest. A full disk is no reason to fail its message."""
        with suppress(OSError):
            chats_folder(self.home).mkdir(mode=0o700, parents=True, exist_ok=True)
            private_records.save(event, self.folder / "events" / f"{time.time_ns()}.json")
            for file in sorted(self.folder.glob("events/*.json"))[:-_EVENTS_KEPT]:
                file.unlink(missing_ok=True)

    def ask(self, message: ChatMessage, notice: Notice) -> None:
        """Send a notice with buttons at once, to wherever a message came from."""
        notice = replace(notice, topic=Topic.CHAT, to=message.origin)
        if message.is_local:
            confirm = f"To confirm it, send `yes`, or: {notice.offers[0].command}"
            self.add_event(ChatEvent(at=notice.at, notice=notice))
            self.leave_answer(message, notice.id, f"{notice.text}\n\n{confirm}")
        else:
            outbox.post(self.home, notice)

    def leave_answer(self, message: ChatMessage, kind: str, text: str) -> None:
        """Leave a text about a message for the terminal or the dashboard, whichever sent it."""
        folder = self.folder / message.origin
        folder.mkdir(parents=True, exist_ok=True)
        staged = folder / f".{message.id}"
        staged.write_text(text, encoding="utf-8", errors="replace")
        staged.replace(folder / f"{message.at.timestamp():.3f} {message.id} {kind}")

    def take_answers(self, origin: str) -> list[tuple[str, str]]:
        """Return and delete the texts left for `origin`, in order, with their messages' ids."""
        files = sorted(self.folder.glob(f"{origin}/[!.]*"), key=lambda f: f.stat().st_mtime_ns)
        texts = [(_message_id(file), file.read_text(encoding="utf-8")) for file in files]
        for file in files:
            file.unlink(missing_ok=True)
        return texts

    def _file_of(self, message: ChatMessage) -> Path | None:
        return next(self.folder.glob(f"waiting/*-{message.id}.json"), None)


def _message_id(answer: Path) -> str:
    """Return the id of the message that an answer's file is about, from the middle of its name."""
    return answer.name.partition(" ")[2].partition(" ")[0]


def chats_folder(home: Home) -> Path:
    """Return the folder in the state directory that holds all chats."""
    return home.outside / "chats"


def chats_of(home: Home) -> list[Chat]:
    """Return the home's chats, sorted by name."""
    return [Chat(home, folder.name) for folder in sorted(chats_folder(home).glob("*"))]


def turn_of(home: Home, card_id: str) -> tuple[Chat, ChatMessage] | None:
    """Return the waiting message that has this card id, with its chat, if there is one."""
    turns = ((chat, message) for chat in chats_of(home) for message in chat.waiting())
    return next((turn for turn in turns if turn[1].id == card_id), None)
