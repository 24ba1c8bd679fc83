"""The chat transport for iMessage, which sends and receives as the Mac's Apple Account."""

import asyncio
import json
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from hermit.channels.imessage import messages
from hermit.channels.imessage.rpc import ImsgConnection, Payload, connect
from hermit.channels.imessage.saved_state import StartTimes
from hermit.channels.incoming_files import read_local
from hermit.channels.notices import splitting
from hermit.channels.transport import (
    ChatAddress,
    IncomingFile,
    MessageHandler,
    OutgoingMessage,
    Unavailable,
    Undeliverable,
)
from hermit.model.settings.channels import canonical_handle

_TEXT_LIMIT = 4000
_MOST_CHATS, _MOST_MESSAGES = 500, 1000  # the newest ones, when reading what is in the past
_SECOND = timedelta(seconds=1)
_CONVERSION_SECONDS = 60


class IMessageTransport:
    """The `ChatTransport` that sends and receives iMessages through `imsg`.

    Each call runs an `imsg` of its own, so a send that hangs cannot hold up the listening.
    """

    def __init__(self, state_file: Path, users: Sequence[str]) -> None:
        """Prepare a transport that catches up on the messages that it has missed from `users`.

        Live messages from other users are passed on too.
        """
        self._start_times, self._users = StartTimes(state_file), users

    async def open(self) -> str:
        async with connect() as imsg:
            await imsg.call("chats.list", limit=1)  # which takes Full Disk Access
            await _is_imessage(imsg, "none")  # which an old imsg cannot tell
        return "this Mac's Apple Account"

    async def listen(self, on_message: MessageHandler) -> None:
        began = datetime.now(UTC)
        start_times = self._start_times.follow_only(self._users, began)
        async with connect() as imsg:
            await imsg.call("watch.subscribe", attachments=True)  # first, so that there is no gap
            missed = await _missed_messages(imsg, start_times)
            while True:
                message = missed.pop(0) if missed else await imsg.next_message()
                incoming = messages.incoming_message(message)
                sent_at = messages.sent_at(message)
                if not incoming or sent_at < start_times.get(incoming.user, began):
                    continue
                if not await _is_imessage(imsg, message["guid"]):
                    await on_message(messages.refusal_of_text_message(incoming, message))
                    continue
                if incoming.replies_to:
                    sent = await _id_as_sent(imsg, message["chat_id"], incoming.replies_to)
                    incoming = replace(incoming, replies_to=sent)
                await on_message(incoming)
                self._start_times.note_received(incoming.user, min(sent_at, datetime.now(UTC)))

    def split(self, text: str) -> list[str]:
        return splitting.split(text, _TEXT_LIMIT)

    async def send(self, to: ChatAddress, message: OutgoingMessage) -> str:
        self._start_times.follow(to.id, datetime.now(UTC))  # so that an answer is not missed
        # Naming the service keeps imsg from falling back on SMS, which is not encrypted.
        params = {"to": to.id, "service": "imessage", "text": messages.TEXT_MARK + message.text}
        if message.attachment is None:
            return await _send(params)
        try:
            with TemporaryDirectory() as folder:
                file = Path(folder, messages.FILE_MARK + Path(message.attachment.name).name)
                file.write_bytes(message.attachment.data)
                return await _send(params | {"file": str(file)})
        except (Unavailable, OSError) as error:  # the text alone may well go
            raise Undeliverable(f"Messages took no file ({error})") from None

    async def download(self, file: IncomingFile) -> bytes:
        chat, created_at, guid, number = json.loads(file.source)
        at = datetime.fromisoformat(created_at)
        async with connect() as imsg:
            found = await _history(imsg, chat, start=_iso(at - _SECOND), end=_iso(at + _SECOND))
            files = [one for each in found if each["guid"] == guid for one in each["attachments"]]
            if number >= len(files) or files[number]["missing"]:
                raise Unavailable("Messages on the Mac does not have it")
            # imsg's documentation has the one name, and its source the other.
            path = Path(files[number].get("original_path") or files[number]["path"])
        return await asyncio.to_thread(
            _as_jpeg if messages.is_heic(path.name) else read_local, path
        )

    async def hearing_problem(self, chat: ChatAddress) -> str | None:
        """Return None: Messages hides nothing of a private chat."""
        return None

    async def typing(self, to: ChatAddress) -> None:
        """Do nothing: imsg can show that only on a Mac whose system protection is off."""

    async def close(self) -> None:
        """Do nothing: no `imsg` outlives the call that started it."""


async def _send(params: Mapping[str, str]) -> str:
    async with connect() as imsg:
        result = await imsg.call("send", **params)
    return str(result.get("guid") or uuid.uuid4())  # imsg does not always learn the id


async def _is_imessage(imsg: ImsgConnection, guid: str) -> bool:
    """Return whether a message came by iMessage, and not by SMS or RCS.

    One chat can hold all three, and only this method of imsg names a single message's service.
    """
    status = await imsg.call("message.send_status", guid=guid)
    return status.get("service") == "iMessage"


async def _missed_messages(
    imsg: ImsgConnection, start_times: Mapping[str, datetime]
) -> list[Payload]:
    """Return the messages since each user's start time in their private chats, oldest first."""
    missed = []
    for chat in (await imsg.call("chats.list", limit=_MOST_CHATS))["chats"]:
        handles = map(canonical_handle, [chat["identifier"], *chat["participants"]])
        times = [start_times[handle] for handle in handles if handle and handle in start_times]
        if times and not chat["is_group"]:
            missed += await _history(imsg, chat["id"], start=_iso(min(times)))
    return sorted(missed, key=lambda message: (messages.sent_at(message), message["id"]))


async def _id_as_sent(imsg: ImsgConnection, chat: int, guid: str) -> str:
    """Return the id that `send` gave for the message with this id.

    In a chat with oneself each message exists twice, and a reply may name the copy that arrived.
    """
    history = await _history(imsg, chat)
    copy = next((each for each in history if each["guid"] == guid), None)
    if copy is None or copy["is_from_me"]:
        return guid
    text = messages.text_of(copy)
    sent = [each for each in history if each["is_from_me"] and messages.text_of(each) == text]
    return str(min(sent, key=lambda each: abs(each["id"] - copy["id"]), default=copy)["guid"])


async def _history(imsg: ImsgConnection, chat: int, **times: str) -> list[Payload]:
    result = await imsg.call(
        "messages.history", chat_id=chat, limit=_MOST_MESSAGES, attachments=True, **times
    )
    return list(result["messages"])


def _iso(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _as_jpeg(photo: Path) -> bytes:
    """Return a photo as a JPEG, converted by macOS's own `sips`."""
    with TemporaryDirectory() as folder:
        jpeg = Path(folder, "photo.jpg")
        command = ["sips", "--setProperty", "format", "jpeg", str(photo), "--out", str(jpeg)]
        try:
            subprocess.run(command, capture_output=True, timeout=_CONVERSION_SECONDS, check=True)
        except (OSError, subprocess.SubprocessError):
            raise Undeliverable("`sips` could not make a JPEG of it") from None
        return read_local(jpeg)
