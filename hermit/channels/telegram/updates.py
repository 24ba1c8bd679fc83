"""Picks out the Telegram updates in which a person addresses the bot, and converts them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from telegram import (
    CallbackQuery,
    Chat,
    MaybeInaccessibleMessage,
    Message,
    MessageEntity,
    Update,
    User,
)

from hermit.channels.transport import ChatAddress, IncomingFile, IncomingMessage
from hermit.model.text import quoted

KINDS = (Update.MESSAGE, Update.EDITED_MESSAGE, Update.CALLBACK_QUERY)
_GROUPS = (Chat.GROUP, Chat.SUPERGROUP)
# The fields of a message that can hold a file, each with a name for a file that has none.
_FILE_NAMES = {
    "document": "file",
    "video": "video.mp4",
    "video_note": "video.mp4",
    "audio": "audio.mp3",
    "voice": "voice.ogg",
}


def album_of(update: Update) -> str | None:
    """Return the id of the album that an update's message belongs to, if any.

    Pictures or files that are sent together form an album, which arrives as one message for each.
    """
    return update.message.media_group_id if update.message else None


def grouped_by_album(updates: Sequence[Update]) -> list[list[Update]]:
    """Return each album's updates as one list, and every other update as a list of its own."""
    return [list(run) for _, run in groupby(updates, lambda each: album_of(each) or each.update_id)]


def incoming_message(updates: Sequence[Update], bot: User) -> IncomingMessage | None:
    """Convert an update or an album, or return None unless a person addresses the bot in it."""
    if press := updates[0].callback_query:
        return _press(press, bot)
    if edited := updates[0].edited_message:
        return _edit(edited, bot)
    parts = [update.message for update in updates if update.message]
    return _message(parts, bot) if parts else None


def invitation(update: Update, bot: User) -> IncomingMessage | None:
    """Return a message without text from whoever has added the bot to a group, if anyone has."""
    message = update.message
    if not message or not message.from_user:
        return None
    if bot not in message.new_chat_members and not message.group_chat_created:
        return None
    user = str(message.from_user.id)
    return IncomingMessage(id=id_of(message, bot), user=user, chat=_address(message))


def id_of(message: Message, bot: User) -> str:
    """Return a unique id for a Telegram message.

    Each bot and chat numbers its own messages, so all three are included. An update's number would
    not do, since it may be used again.
    """
    return f"{bot.id}:{message.chat.id}:{message.message_id}"


def _address(message: MaybeInaccessibleMessage) -> ChatAddress:
    # Outside a topic, a reply has a thread's id too, but nothing can be sent to that.
    topic = None
    if isinstance(message, Message) and message.is_topic_message:
        topic = message.message_thread_id
    return ChatAddress(str(message.chat.id), message.chat.type == Chat.PRIVATE, topic)


def _press(query: CallbackQuery, bot: User) -> IncomingMessage | None:
    if query.from_user.is_bot or not query.message or query.data is None:
        return None
    return IncomingMessage(
        id=f"{bot.id}:press:{query.id}",
        user=str(query.from_user.id),
        chat=_address(query.message),
        button=query.data,
    )


def _edit(message: Message, bot: User) -> IncomingMessage | None:
    incoming = _message([message], bot)
    if not incoming or not incoming.text:
        return None  # such as a live location that has moved
    id = f"{incoming.id}:edit:{message.edit_date}"
    return replace(incoming, id=id, edits=incoming.id, files=())


def _message(parts: Sequence[Message], bot: User) -> IncomingMessage | None:
    """Convert a message, which has several parts if it is an album."""
    message = next((part for part in parts if part.caption), parts[0])
    sender = message.from_user
    if not sender or sender.is_bot or message.sender_chat:
        return None
    if not message.text and not message.effective_attachment:
        return None  # a notice, such as of a pinned message
    earlier = message.reply_to_message
    if earlier and earlier.forum_topic_created:
        earlier = None  # each message in a topic replies to the topic's start
    is_reply = earlier and earlier.from_user and earlier.from_user.id == bot.id
    is_forwarded = message.forward_origin or message.via_bot  # somebody else wrote its words
    if message.chat.type != Chat.PRIVATE:
        is_addressed = is_reply or (not is_forwarded and _addresses_bot(message, bot))
        if message.chat.type not in _GROUPS or not is_addressed:
            return None
    text = "\n".join(filter(None, (part.text or part.caption for part in parts)))
    return IncomingMessage(
        id=id_of(message, bot),
        user=str(sender.id),
        chat=_address(message),
        text=quoted(text) if is_forwarded else _without_name(text, bot),
        files=tuple(filter(None, map(_file_of, parts))),
        replies_to=id_of(earlier, bot) if earlier and is_reply else None,
        sent_at=message.date,
    )


def _file_of(message: Message) -> IncomingFile | None:
    if message.photo:
        largest = max(message.photo, key=lambda size: size.width * size.height)
        return IncomingFile(name="photo.jpg", size=largest.file_size or 0, source=largest.file_id)
    for field, default_name in _FILE_NAMES.items():
        if file := getattr(message, field):
            name = getattr(file, "file_name", None) or default_name
            return IncomingFile(name=name, size=file.file_size or 0, source=file.file_id)
    return None


def _addresses_bot(message: Message, bot: User) -> bool:
    entities = message.parse_entities() | message.parse_caption_entities()
    for entity, text in entities.items():
        _, at, name = text.lower().partition("@")
        is_named = name == str(bot.username).lower()
        is_command = entity.type == MessageEntity.BOT_COMMAND and entity.offset == 0
        if is_command and (is_named or not at):
            return True
        if entity.type == MessageEntity.MENTION and is_named:
            return True
    return False


def _without_name(text: str, bot: User) -> str:
    """Return a message's text without the bot's @name at its start, at its end or on a command.

    In the middle of a sentence the name stays, since it is one of the words.
    """
    name = rf"@{re.escape(str(bot.username))}\b"
    text = re.sub(rf"^{name}[,:]?\s*|\s{name}$", "", text.strip(), flags=re.IGNORECASE)
    return re.sub(rf"^(/\w+){name}", r"\1", text, flags=re.IGNORECASE).strip()
