"""Converts between Hermit's messages and the JSON of Discord's API."""

import re
from dataclasses import replace
from datetime import datetime

from discord import MessageFlags

from hermit.channels.discord.rest import Payload
from hermit.channels.notices import splitting
from hermit.channels.transport import (
    Button,
    ChatAddress,
    IncomingFile,
    IncomingMessage,
    OutgoingMessage,
)
from hermit.model.text import quoted

_TEXT_LIMIT, _LABEL_LIMIT, _BUTTONS_IN_A_ROW = 2000, 80, 5
_PLAIN, _REPLY = 0, 19  # the other types of message are Discord's own, such as "pinned a message"
_ROW, _BUTTON, _GREY = 1, 2, 2
_HIDDEN_REPLY = (
    "Discord hid that reply from me, since its ping was off. Send it again with the ping on. "
    "To let me read such replies, switch on Message Content Intent on the Bot page of Discord's "
    "developer portal, and restart the watcher."
)

# The library's own escaping lets mentions, numbered lists and some links through.
_MARKUP = re.compile(
    r"""(?P<link> https?://[^\s<>\[\]*`|\\"]* [^\s<>\[\]*`|\\".,:;!?')] )
      | (?P<before> ^[^\S\n]* (?=[-+\#>]) | ^[^\S\n]* \d+ (?=\.(?:\s|$)) )? (?P<mark>
            (?(before) . | (?: [\\*_~`|<\[@] | :(?=\S) ) )
        )""",
    re.VERBOSE | re.MULTILINE,
)


def escape(text: str) -> str:
    """Escape a text so that Discord shows it literally, with no markup, mention or link preview."""
    return _MARKUP.sub(_escaped, text)


def _escaped(found: re.Match[str]) -> str:
    if found["link"]:  # a backslash would become part of it
        return f"<{found['link']}>"
    return f"{found['before'] or ''}\\{found['mark']}"


def split(text: str) -> list[str]:
    """Split a text into pieces that fit Discord's limit once they are escaped."""
    return splitting.split(text, _TEXT_LIMIT, lambda piece: splitting.utf16_length(escape(piece)))


def payload_of(message: OutgoingMessage, nonce: str) -> Payload:
    """Return the JSON that sends a message. Discord drops a repeat that has the same `nonce`."""
    buttons = [_button(place, button) for place, button in enumerate(message.buttons)]
    starts = range(0, len(buttons), _BUTTONS_IN_A_ROW)
    rows = [buttons[start : start + _BUTTONS_IN_A_ROW] for start in starts]
    return {
        "content": escape(message.text.encode(errors="replace").decode()),
        "components": [{"type": _ROW, "components": row} for row in rows],
        "allowed_mentions": {"parse": []},
        "flags": MessageFlags(suppress_embeds=True).value,
        "nonce": nonce,
        "enforce_nonce": True,
    }


def _button(place: int, button: Button) -> Payload:
    label = button.label.strip() or "…"
    if splitting.utf16_length(label) > _LABEL_LIMIT:
        label = splitting.split(label, _LABEL_LIMIT - 1)[0] + "…"
    # Discord refuses two buttons with one id.
    return {"type": _BUTTON, "style": _GREY, "label": label, "custom_id": f"{place}:{button.data}"}


def chat_of(event: Payload, user: Payload) -> ChatAddress:
    """Return the chat in which a gateway event happened.

    Do not use this for a message from a channel's history, which does not name its server.
    """
    if event.get("guild_id"):
        return ChatAddress(event["channel_id"])
    return ChatAddress(user["id"], is_user=True)


def incoming_press(interaction: Payload) -> IncomingMessage:
    """Convert the event for a button press into an `IncomingMessage`."""
    user = interaction.get("user") or interaction["member"]["user"]
    data = interaction["data"]["custom_id"].partition(":")[2]
    chat = chat_of(interaction, user)
    return IncomingMessage(id=interaction["id"], user=user["id"], chat=chat, button=data)


def incoming_message(message: Payload, chat: ChatAddress, bot: str) -> IncomingMessage | None:
    """Convert a Discord message, or return None unless a person wrote it to the user id `bot`."""
    author = message["author"]
    if author.get("bot") or author.get("system") or message.get("webhook_id"):
        return None
    if message["type"] not in (_PLAIN, _REPLY):
        return None
    replied = message.get("referenced_message") if message["type"] == _REPLY else None
    replies_to = replied["id"] if replied and replied["author"]["id"] == bot else None
    is_mentioned = any(user["id"] == bot for user in message["mentions"])
    if not (chat.is_user or is_mentioned or replies_to):
        return None
    forwarded = [each["message"] for each in message.get("message_snapshots") or ()]
    written = forwarded[0] if forwarded else message
    content = written.get("content", "")
    files = tuple(
        IncomingFile(name=each["filename"], size=each["size"], source=each["url"])
        for each in written.get("attachments", ())
    )
    is_hidden = not (chat.is_user or is_mentioned or content or files)
    return IncomingMessage(
        id=message["id"],
        user=author["id"],
        chat=chat,
        text=quoted(content) if forwarded else re.sub(rf"<@!?{bot}> *", "", content).strip(),
        files=files,
        replies_to=replies_to,
        problem=_HIDDEN_REPLY if is_hidden else None,
        sent_at=datetime.fromisoformat(message["timestamp"]),
    )


def incoming_edit(message: Payload, bot: str) -> IncomingMessage | None:
    """Convert the event for a changed message, or return None unless a person edited its text."""
    if not message.get("edited_timestamp"):
        return None  # Discord has changed it, such as by adding a link's preview
    incoming = incoming_message(message, chat_of(message, message["author"]), bot)
    if not incoming or not incoming.text:
        return None
    id = f"{incoming.id}:edit:{message['edited_timestamp']}"
    return replace(incoming, id=id, edits=incoming.id, files=())
