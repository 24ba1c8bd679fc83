"""A chat's text, in the state directory: waiting messages, the conversation, and its log."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from hermit.model.fields.field_types import from_json, to_json
from hermit.model.sessions.chat import ChatMessage, ChatTurn, Conversation
from hermit.store.home import Home
from hermit.store.local import private_records

REPLY = "reply.md"  # in a session's folder


class Chat:
    def __init__(self, home: Home, name: str) -> None:
        self.home, self.name = home, name
        self.folder = chats_folder(home) / name

    @property
    def workspace(self) -> Path:
        return self.home.outside / "workspaces" / f"chat.{self.name}"

    def waiting(self) -> list[ChatMessage]:
        """Oldest first."""
        files = sorted(self.folder.glob("waiting/*.json"))
        return list(filter(None, (private_records.load(ChatMessage, file) for file in files)))

    def add(self, said: ChatMessage, *, first: bool = False) -> None:
        if self._file_of(said) is None and said.id != self.conversation().last_turn:
            chats_folder(self.home).mkdir(mode=0o700, parents=True, exist_ok=True)
            name = f"{0 if first else time.time_ns()}-{said.id}.json"
            private_records.save(said, self.folder / "waiting" / name)
            self.home.runs.wake_watcher()

    def update(self, said: ChatMessage) -> None:
        if file := self._file_of(said):
            private_records.save(said, file)

    def remove(self, said: ChatMessage) -> None:
        if file := self._file_of(said):
            file.unlink(missing_ok=True)

    def conversation(self) -> Conversation:
        found = private_records.load(Conversation, self.folder / "conversation.json")
        return found or Conversation()

    def save(self, conversation: Conversation) -> None:
        private_records.save(conversation, self.folder / "conversation.json")

    def log(self, exchange: ChatTurn) -> None:
        with open(self.folder / f"{exchange.at:%Y-%m}.jsonl", "a", encoding="utf-8") as file:
            file.write(json.dumps(to_json(exchange)) + "\n")

    def exchanges_since(self, since: datetime) -> Iterator[ChatTurn]:
        months = (file for file in self.folder.glob("*.jsonl") if file.stem >= f"{since:%Y-%m}")
        for line in (line for file in months for line in file.read_bytes().splitlines()):
            with suppress(ValueError, TypeError):  # a crash may have cut a line short
                if (exchange := from_json(ChatTurn, json.loads(line))).at > since:
                    yield exchange

    def leave_for_terminal(self, said: ChatMessage, kind: str, text: str) -> None:
        folder = self.folder / "terminal"
        folder.mkdir(parents=True, exist_ok=True)
        staged = folder / f".{said.id}"
        staged.write_text(text, encoding="utf-8", errors="replace")
        staged.replace(folder / f"{said.at.timestamp():.3f}-{said.id}-{kind}")

    def take_for_terminal(self) -> list[str]:
        """Also what came after the last `hermit chat` had left."""
        files = sorted(self.folder.glob("terminal/[!.]*"), key=lambda file: file.stat().st_mtime_ns)
        texts = [file.read_text(encoding="utf-8") for file in files]
        for file in files:
            file.unlink(missing_ok=True)
        return texts

    def _file_of(self, said: ChatMessage) -> Path | None:
        return next(self.folder.glob(f"waiting/*-{said.id}.json"), None)


def chats_folder(home: Home) -> Path:
    return home.outside / "chats"


def chats_of(home: Home) -> list[Chat]:
    return [Chat(home, folder.name) for folder in sorted(chats_folder(home).glob("*"))]


def turn_of(home: Home, card_id: str) -> tuple[Chat, ChatMessage] | None:
    turns = ((chat, said) for chat in chats_of(home) for said in chat.waiting())
    return next((turn for turn in turns if turn[1].id == card_id), None)
