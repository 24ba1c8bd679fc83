"""Stores the operator's incoming chat messages, and acts on each of them once.

A message is written to disk before the chat service is told that it has arrived. Its files are
downloaded later, when its turn comes.
"""

import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from hermit.actions import pauses
from hermit.channels import incoming_files
from hermit.channels.chat import threads
from hermit.channels.chat.command_context import CommandContext, CommandReply
from hermit.channels.chat.commands import COMMANDS, ParsedCommand, parse_command
from hermit.channels.settings import ChatDestination
from hermit.channels.transport import IncomingFile, IncomingMessage
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Flag, ListOf, Nested, Text, Time, Word, key
from hermit.model.fields.records import record
from hermit.model.notice import Notice, Topic
from hermit.model.settings.channels import ChatService
from hermit.model.text import head, one_line, quoted
from hermit.store import action_tokens
from hermit.store.home import Home
from hermit.store.local import outbox, private_records
from hermit.store.local.chats import Chat
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import clock, read_home
from hermit.system.atomic_writes import replace_synced
from hermit.system.folders import remove_folder

_WITH_SLASH = {f"/{name}" for name in COMMANDS}
_URGENT = "pause"
_CLOCK_SKEW = timedelta(seconds=30)  # between this machine and a chat service
_EDITED = "I do not act on an edited message. Send it as a new one."
_FILES_UNUSED = "(Only the words were used. For the agent to see a file, send it on its own.)"


@record
class _StoredMessage:
    """An incoming message or button press, as it waits on disk to be handled."""

    id: str = key(Word(), "The same if the service delivers it again.")
    place: str = key(Word(), "The chat that it came from.")
    text: str = key(Text(), "What it says.", "")
    replies_to: str | None = key(Text(), "The message that it answers.", None)
    button: str | None = key(Text(), "The data of the button that was pressed.", None)
    files: tuple[IncomingFile, ...] = key(ListOf(Nested(IncomingFile)), "With safe names.", ())
    edits: str | None = key(Word(), "The earlier message that now has this text.", None)
    problem: str | None = key(Text(), "What to answer instead of acting on it.", None)
    sent_at: datetime | None = key(Time(), "When it was written, if it came late.", None)
    begun: bool = key(Flag(), "It may have been acted on.", False)

    @property
    def service(self) -> ChatService:
        return ChatDestination.named(self.place).service


class MissingFile(NamedTuple):
    """A file that must be downloaded before the first message in the inbox can be handled."""

    service: ChatService
    file: IncomingFile
    path: Path  # where it will be saved
    message_file: Path


class Inbox:
    """The queue on disk of the messages that allowed users have sent to the bot."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._waiting = home.private / "channels" / "inbox"
        self._done = home.private / "channels" / "heard"
        self._downloads = home.private / "channels" / "downloads"

    def add(self, service: ChatService, incoming: IncomingMessage) -> None:
        """Queue a message from an allowed user, unless it is known. A pause applies at once."""
        is_late = incoming.sent_at is not None and incoming.sent_at < clock() - _CLOCK_SKEW
        message = _StoredMessage(
            id=_id_of(service, incoming.id),
            place=str(ChatDestination(service, incoming.chat)),
            text=incoming.text,
            replies_to=incoming.replies_to,
            button=incoming.button,
            files=incoming_files.with_safe_names(incoming.files),
            edits=incoming.edits and _id_of(service, incoming.edits),
            problem=incoming.problem,
            sent_at=incoming.sent_at if is_late else None,
        )
        # Check in this order, since a message is marked as done before it leaves the queue.
        if any(self._waiting.glob(f"*-{message.id}.json")) or (self._done / message.id).exists():
            return
        parsed = _parse(message, self._notice_of(message))
        if parsed and (pause := parsed.pause):
            pauses.write_pause_file(self._home, pause)
        private_records.save(message, self._waiting / f"{time.time_ns()}-{message.id}.json")

    def ignore(self, service: ChatService, incoming: IncomingMessage) -> None:
        """Mark a message as handled, so that it is not acted on if it is delivered again."""
        self._mark_done(_id_of(service, incoming.id), incoming.text)

    def _mark_done(self, id: str, text: str) -> None:
        self._done.mkdir(parents=True, exist_ok=True)
        (self._done / id).touch()
        with suppress(OSError):  # an empty mark is enough, and takes no room on a full disk
            (self._done / id).write_text(_digest(text), encoding="ascii")

    def handle_all(self) -> MissingFile | None:
        """Act on each waiting message in order, and post the replies to the outbox.

        Stop at a message whose files are not all here, and return one of them. The caller passes
        that to `save_file` or `give_up_on`, and calls this again.
        """
        while files := sorted(self._waiting.glob("*.json")):
            message = private_records.load(_StoredMessage, files[0])
            if message and not (self._done / message.id).exists():
                if missing := self._missing_file(message, files[0]):
                    return missing
                self._handle(message, files[0])
                self._mark_done(message.id, message.text)
            remove_folder(self._downloads)
            files[0].unlink()
        return None

    def save_file(self, missing: MissingFile, data: bytes) -> None:
        """Keep a downloaded file until its message has been handled."""
        self._downloads.mkdir(mode=0o700, exist_ok=True)
        missing.path.parent.mkdir(exist_ok=True)
        replace_synced(missing.path, data)

    def give_up_on(self, missing: MissingFile, cause: str) -> None:
        """Have a message answered with the reason why its file could not be downloaded."""
        if message := private_records.load(_StoredMessage, missing.message_file):
            problem = _not_passed_on(incoming_files.cannot_take(missing.file, cause))
            private_records.save(replace(message, problem=problem), missing.message_file)

    def _missing_file(self, message: _StoredMessage, message_file: Path) -> MissingFile | None:
        """Return a file that is still to be downloaded. Only the agent has a use for files."""
        if not message.files or message.problem or incoming_files.limit_exceeded(message.files):
            return None
        if _parse(message, self._notice_of(message)):
            return None
        for file in message.files:
            if not (path := self._path_of(message, file)).exists():
                return MissingFile(message.service, file, path, message_file)
        return None

    def _path_of(self, message: _StoredMessage, file: IncomingFile) -> Path:
        return self._downloads / message.id / file.name

    def _handle(self, message: _StoredMessage, file: Path) -> None:
        try:
            reply = self._act(message, file)
        except (Refusal, OSError) as error:
            reply = CommandReply(one_line(str(error)))
        except Exception as error:  # or this message would hold up every later one
            reply = CommandReply(f"That failed, by a fault in Hermit: {one_line(repr(error))}")
        if reply:
            self._post(message, reply)

    def _act(self, message: _StoredMessage, file: Path) -> CommandReply | None:
        notice = self._notice_of(message)
        parsed = _parse(message, notice)
        chat = Chat(self._home, message.place)
        context = CommandContext(
            home=self._home,
            id=message.id,
            chat=chat,
            origin=message.place,
            replies_to=notice,
            sent_at=message.sent_at,
        )
        if message.problem:
            return CommandReply(message.problem)
        if message.edits:
            return None if self._was_handled(message.edits, message.text) else CommandReply(_EDITED)
        if parsed is None or not parsed.is_meant(context):
            files = [self._path_of(message, each) for each in message.files]
            return _forward_to_agent(context, message, notice, files)
        if message.begun and not parsed.command.repeatable:
            return CommandReply(
                "Hermit was stopped while it did that. Send `status`, to see if it did."
            )
        private_records.save(replace(message, begun=True), file)
        if _command_from_notice(notice, message):
            context = replace(context, notice=notice)
            with context.reading() as state:
                context.require_unchanged(state)
        reply = parsed.run(context)
        return reply._replace(text=f"{reply.text}\n\n{_FILES_UNUSED}") if message.files else reply

    def _was_handled(self, id: str, text: str) -> bool:
        """Return whether a message was handled with this very text.

        A service also reports an edit when something else changes, such as a message's reactions.
        """
        mark = self._done / id
        return mark.exists() and mark.read_text(encoding="ascii") == _digest(text)

    def _notice_of(self, message: _StoredMessage) -> Notice | None:
        """Return the notice that a message replies to, or whose button was pressed, if any."""
        if message.button:
            return outbox.recall(self._home, message.button.partition(":")[0])
        return threads.notice_of(self._home, message.service, message.replies_to or "")

    def _post(self, message: _StoredMessage, reply: CommandReply) -> None:
        notice = Notice(
            at=clock(),
            topic=Topic.CHAT,
            text=reply.text,
            card=reply.card,
            on_reply=reply.on_reply,
            with_diff=reply.with_diff,
            to=message.place,
            key=f"reply {message.id}",
        )
        if reply.on_reply and reply.card:
            with Index(self._home) as index:
                notice = action_tokens.with_token(read_home(index), notice, reply.card)
        outbox.post(self._home, notice)


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:12]


def _id_of(service: ChatService, id_at_service: str) -> str:
    return f"{service}-{_digest(id_at_service)}"


def _not_passed_on(cause: str) -> str:
    return f"{cause}. So the agent got nothing of that message."


def _parse(message: _StoredMessage, notice: Notice | None) -> ParsedCommand | None:
    """Return the command that a message stands for, if any.

    A caption such as "remember this" is about its file, which only the agent can look at. So a
    caption is a command only if it has a slash, or asks for a pause.
    """
    if message.edits or message.problem:
        return None
    if command := _command_from_notice(notice, message):
        # With a slash, so that it is never taken for a sentence.
        return parse_command("/" + command.removeprefix("/"))
    parsed = None if message.button else parse_command(message.text)
    if parsed and message.files and not (parsed.pause or message.text.lstrip().startswith("/")):
        return None
    return parsed


def _command_from_notice(notice: Notice | None, message: _StoredMessage) -> str | None:
    """Return the command that a press of a notice's button, or a reply to the notice, stands for.

    A reply that consists of a button's label counts as a press of that button.
    """
    if notice is None:
        return None
    words = message.text.strip().rstrip(".!").casefold()
    for number, offer in enumerate(notice.offers):
        is_named = words == offer.label.casefold() and words != _URGENT
        if message.button == f"{notice.id}:{number}" or (is_named and not message.button):
            return offer.command
    is_answer = not message.button and _is_answer_to(message, notice)
    return f"{notice.on_reply} {message.text}" if is_answer else None


def _is_answer_to(message: _StoredMessage, notice: Notice) -> bool:
    """Return whether a reply to a notice is an answer to it, and not a command.

    An answer may well begin with a command word such as `add`, so a command needs its slash here.
    The exception is a bare `pause`, which is too urgent to be mistaken for an answer.
    """
    text = message.text.strip()
    first_word = text.lower().partition(" ")[0]
    is_command = text.lower().rstrip(".!") == _URGENT or first_word in _WITH_SLASH
    return bool(notice.on_reply and text and not is_command)


def _forward_to_agent(
    context: CommandContext, message: _StoredMessage, notice: Notice | None, files: list[Path]
) -> CommandReply | None:
    """Queue an ordinary message for the agent, and return a reply only if there is a problem."""
    if message.button:
        return CommandReply("That button is too old, so nothing was done. Send: status")
    if not message.text.strip() and not files:
        return CommandReply("I can read only text, pictures and files.")
    if excess := incoming_files.limit_exceeded(message.files):
        return CommandReply(_not_passed_on(excess))
    about = quoted(head(notice.text, 1000)) if notice else ""
    context.send_to_agent(
        f"In reply to this notice:\n{about}\n\n{message.text}" if about else message.text, files
    )
    stall = context.stall_message()
    return CommandReply(stall) if stall else None
