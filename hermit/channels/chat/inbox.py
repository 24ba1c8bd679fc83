"""What the operator has sent. It is on disk before it is acknowledged, and is acted on once."""

import time
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from hermit.actions import pauses
from hermit.channels.chat import threads
from hermit.channels.chat.command_context import CommandContext, CommandReply
from hermit.channels.chat.commands import COMMANDS, ParsedCommand, read_order
from hermit.channels.settings import ChatDestination
from hermit.channels.transport import IncomingMessage
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Flag, Text, Word, key
from hermit.model.fields.records import record
from hermit.model.notice import Notice, Topic
from hermit.model.settings.channels import ChatService
from hermit.model.text import head, one_line, quoted
from hermit.store import action_tokens
from hermit.store.home import Home
from hermit.store.local import outbox, private_records
from hermit.store.local.chats import Chat
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import clock, look

_WITH_SLASH = {f"/{name}" for name in COMMANDS}
_URGENT = "pause"


@record
class _Letter:
    id: str = key(Word(), "The same if the service delivers it again.")
    place: str = key(Word(), "The chat that it came from.")
    text: str = key(Text(), "What it says.", "")
    replies_to: str | None = key(Text(), "The message that it answers.", None)
    button: str | None = key(Text(), "The data of the button that was pressed.", None)
    begun: bool = key(Flag(), "It may have been acted on.", False)


class Inbox:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._waiting = home.private / "channels" / "inbox"
        self.done = home.private / "channels" / "heard"

    def take(self, service: ChatService, heard: IncomingMessage) -> None:
        """From an allowed user."""
        letter = _Letter(
            id=_id_of(service, heard),
            place=str(ChatDestination(service, heard.chat)),
            text=heard.text,
            replies_to=heard.replies_to,
            button=heard.button,
        )
        # In this order, since it is marked as done before it stops waiting.
        if any(self._waiting.glob(f"*-{letter.id}.json")) or (self.done / letter.id).exists():
            return
        order = _order_in(letter, self._notice_of(letter))
        if order and (pause := order.pause):
            pauses.put_in_force(self._home, pause)
        private_records.save(letter, self._waiting / f"{time.time_ns()}-{letter.id}.json")

    def pass_over(self, service: ChatService, heard: IncomingMessage) -> None:
        self._mark_done(_id_of(service, heard))

    def _mark_done(self, id: str) -> None:
        self.done.mkdir(parents=True, exist_ok=True)
        (self.done / id).touch()

    def work_through(self) -> None:
        while files := sorted(self._waiting.glob("*.json")):
            letter = private_records.load(_Letter, files[0])
            if letter and not (self.done / letter.id).exists():
                self._handle(letter, files[0])
                self._mark_done(letter.id)
            files[0].unlink()

    def _handle(self, letter: _Letter, file: Path) -> None:
        try:
            reply = self._act(letter, file)
        except (Refusal, OSError) as error:
            reply = CommandReply(one_line(str(error)))
        except Exception as error:  # or this letter would hold up every later one
            reply = CommandReply(f"That failed, by a fault in Hermit: {one_line(repr(error))}")
        if reply:
            self._post(letter, reply)

    def _act(self, letter: _Letter, file: Path) -> CommandReply | None:
        notice = self._notice_of(letter)
        order = _order_in(letter, notice)
        chat = Chat(self._home, letter.place)
        ask = CommandContext(home=self._home, id=letter.id, chat=chat, origin=letter.place)
        if order is None:
            return _pass_on(ask, letter, notice)
        if letter.begun and not order.command.repeatable:
            return CommandReply(
                "Hermit was stopped while it did that. Send `status`, to see if it did."
            )
        private_records.save(replace(letter, begun=True), file)
        if _command_through(notice, letter):
            ask = replace(ask, notice=notice)
            with ask.reading() as state:
                ask.require_unchanged(state)
        return order.run(ask)

    def _notice_of(self, letter: _Letter) -> Notice | None:
        if letter.button:
            return outbox.recall(self._home, letter.button.partition(":")[0])
        service = ChatDestination.named(letter.place).service
        return threads.notice_of(self._home, service, letter.replies_to or "")

    def _post(self, letter: _Letter, reply: CommandReply) -> None:
        notice = Notice(
            at=clock(),
            topic=Topic.CHAT,
            text=reply.text,
            card=reply.card,
            on_reply=reply.on_reply,
            with_diff=reply.with_diff,
            to=letter.place,
            key=f"reply {letter.id}",
        )
        if reply.on_reply and reply.card:
            with Index(self._home) as index:
                notice = action_tokens.stamped(look(index), notice, reply.card)
        outbox.post(self._home, notice)


def _id_of(service: ChatService, heard: IncomingMessage) -> str:
    return f"{service}-{sha256(heard.id.encode()).hexdigest()[:12]}"


def _order_in(letter: _Letter, notice: Notice | None) -> ParsedCommand | None:
    if command := _command_through(notice, letter):
        # With a slash, so that it is never taken for a sentence.
        return read_order("/" + command.removeprefix("/"))
    return None if letter.button else read_order(letter.text)


def _command_through(notice: Notice | None, letter: _Letter) -> str | None:
    """What a press of its button, or a reply to it, stands for. A button's words press it too."""
    if notice is None:
        return None
    words = letter.text.strip().rstrip(".!").casefold()
    for number, offer in enumerate(notice.offers):
        is_named = words == offer.label.casefold() and words != _URGENT
        if letter.button == f"{notice.id}:{number}" or (is_named and not letter.button):
            return offer.command
    is_answer = not letter.button and _answers(letter, notice)
    return f"{notice.on_reply} {letter.text}" if is_answer else None


def _answers(letter: _Letter, notice: Notice) -> bool:
    """An answer may well begin with `add`. A bare `pause` is too urgent to be mistaken for one."""
    text = letter.text.strip()
    first_word = text.lower().partition(" ")[0]
    is_command = text.lower().rstrip(".!") == _URGENT or first_word in _WITH_SLASH
    return bool(notice.on_reply and text and not is_command)


def _pass_on(ask: CommandContext, letter: _Letter, notice: Notice | None) -> CommandReply | None:
    if letter.button:
        return CommandReply("That button is too old, so nothing was done. Send: status")
    if not letter.text.strip():
        return CommandReply("I can read only text.")
    about = quoted(head(notice.text, 1000)) if notice else ""
    ask.say(f"In reply to this notice:\n{about}\n\n{letter.text}" if about else letter.text)
    stall = ask.stall()
    return CommandReply(stall) if stall else None
