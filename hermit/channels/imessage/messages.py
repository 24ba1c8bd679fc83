"""Tells people's messages from Hermit's own in what `imsg` reports, and converts them.

If the Mac uses the operator's own Apple Account, each message that Hermit sends also arrives as one
from the operator. So Hermit marks its texts and its files' names, and never acts on what is marked.
"""

import json
from datetime import datetime
from pathlib import PurePosixPath

from hermit.channels.imessage.rpc import Payload
from hermit.channels.transport import ChatAddress, IncomingFile, IncomingMessage
from hermit.model.settings.channels import canonical_handle

TEXT_MARK, FILE_MARK = "[Hermit] ", "from-hermit-"
_FILE_PLACEHOLDER = "\N{OBJECT REPLACEMENT CHARACTER}"
_LINK_PREVIEW = ".pluginPayloadAttachment"
_NOT_IMESSAGE = (
    "A message from your number came as a text message, and not by iMessage. The sender of a text "
    "message can be forged, so I act on none. If it was yours, send it again as an iMessage."
)


def sent_at(message: Payload) -> datetime:
    """Return when a message was sent."""
    return datetime.fromisoformat(message["created_at"])


def text_of(message: Payload) -> str:
    """Return a message's text, without the characters that stand for its files."""
    return str(message.get("text", "")).replace(_FILE_PLACEHOLDER, "").strip()


def is_heic(name: str) -> bool:
    """Return whether a file is in the format of an iPhone's photos, which agents cannot read."""
    return name.lower().endswith((".heic", ".heif"))


def incoming_message(message: Payload) -> IncomingMessage | None:
    """Convert a message, or return None unless a person sent it to this Mac in a private chat."""
    if message["is_from_me"] or message["is_group"] or not message["chat_guid"]:
        return None
    sender = canonical_handle(message.get("sender", ""))
    # Where Messages has no sender, imsg names this Mac's own address, even in a friend's chat.
    is_own_address = sender == canonical_handle(message.get("destination_caller_id", ""))
    if not sender or (is_own_address and sender != canonical_handle(message["chat_identifier"])):
        return None
    text, files = text_of(message), _files_of(message)
    if text.startswith(TEXT_MARK.strip()):
        return None
    if not text and all(file.name.startswith(FILE_MARK) for file in files):
        return None  # Hermit's own file, or a row with nothing in it
    return IncomingMessage(
        id=message["guid"],
        user=sender,
        chat=ChatAddress(sender, is_user=True),
        text=text,
        files=files,
        # Despite its name, `reply_to_guid` often just names the chat's previous message.
        replies_to=message.get("thread_originator_guid"),
        sent_at=sent_at(message),
    )


def refusal_of_text_message(incoming: IncomingMessage, message: Payload) -> IncomingMessage:
    """Return what stands in for an SMS. All of one day share an id, and so are answered once."""
    id = f"sms {incoming.user} {sent_at(message):%F}"
    return IncomingMessage(id=id, user=incoming.user, chat=incoming.chat, problem=_NOT_IMESSAGE)


def _files_of(message: Payload) -> tuple[IncomingFile, ...]:
    files = []
    for number, attachment in enumerate(message.get("attachments", ())):
        name = attachment.get("transfer_name") or "file"
        if name.endswith(_LINK_PREVIEW):
            continue
        # Messages may still be downloading the file, so its path is looked up when it is needed.
        source = json.dumps([message["chat_id"], message["created_at"], message["guid"], number])
        name = f"{PurePosixPath(name).stem}.jpg" if is_heic(name) else name
        size = attachment.get("total_bytes") or attachment.get("byte_size", 0)
        files.append(IncomingFile(name=name, size=size, source=source))
    return tuple(files)
