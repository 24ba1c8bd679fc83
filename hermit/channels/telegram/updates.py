"""Picks out the Telegram updates in which a person addresses the bot, and converts them."""

import re

from telegram import CallbackQuery, Chat, Message, MessageEntity, Update, User

from hermit.channels.transport import ChatAddress, IncomingMessage

_GROUPS = (Chat.GROUP, Chat.SUPERGROUP)


def incoming_message(update: Update, bot: User) -> IncomingMessage | None:
    """Convert an update, or return None unless it is a person's message or press for the bot."""
    if update.callback_query:
        return _press(update.callback_query, bot)
    if update.message:
        return _message(update.message, bot)
    return None


def id_of(message: Message, bot: User) -> str:
    """Return a unique id for a Telegram message.

    Each bot and chat numbers its own messages, so all three are included. An update's number would
    not do, since it may be used again.
    """
    return f"{bot.id}:{message.chat.id}:{message.message_id}"


def _address(chat: Chat) -> ChatAddress:
    return ChatAddress(str(chat.id), is_user=chat.type == Chat.PRIVATE)


def _press(query: CallbackQuery, bot: User) -> IncomingMessage | None:
    if query.from_user.is_bot or not query.message or query.data is None:
        return None
    return IncomingMessage(
        id=f"{bot.id}:press:{query.id}",
        user=query.from_user.id,
        chat=_address(query.message.chat),
        button=query.data,
    )


def _message(message: Message, bot: User) -> IncomingMessage | None:
    sender = message.from_user
    if not sender or sender.is_bot or message.sender_chat:
        return None
    if not message.text and not message.effective_attachment:
        return None  # a notice, such as of a pinned message
    earlier = message.reply_to_message
    is_reply = earlier and earlier.from_user and earlier.from_user.id == bot.id
    is_forwarded = message.forward_origin or message.via_bot  # somebody else wrote its words
    if message.chat.type != Chat.PRIVATE:
        is_addressed = is_reply or (not is_forwarded and _addresses_bot(message, bot))
        if message.chat.type not in _GROUPS or not is_addressed:
            return None
    return IncomingMessage(
        id=id_of(message, bot),
        user=sender.id,
        chat=_address(message.chat),
        text=_quoted(message.text or "") if is_forwarded else _without_name(message, bot),
        replies_to=id_of(earlier, bot) if earlier and is_reply else None,
    )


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


def _without_name(message: Message, bot: User) -> str:
    """Return a message's text without the bot's @name at its start, at its end or on a command.

    In the middle of a sentence the name stays, since it is one of the words.
    """
    name = rf"@{re.escape(str(bot.username))}\b"
    text = (message.text or "").strip()
    text = re.sub(rf"^{name}[,:]?\s*|\s{name}$", "", text, flags=re.IGNORECASE)
    return re.sub(rf"^(/\w+){name}", r"\1", text, flags=re.IGNORECASE).strip()


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())
