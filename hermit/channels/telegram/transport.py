"""The chat transport for Telegram, which receives messages by long polling."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from telegram import (
    Bot,
    ChatMember,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    MessageEntity,
    Update,
    User,
)
from telegram.constants import ChatAction, MessageLimit

from hermit.channels.incoming_files import download_url, read_local
from hermit.channels.notices import splitting
from hermit.channels.telegram.requests import connect, translating_errors
from hermit.channels.telegram.updates import (
    KINDS,
    album_of,
    grouped_by_album,
    id_of,
    incoming_message,
    invitation,
)
from hermit.channels.transport import (
    Button,
    ChatAddress,
    ChatFile,
    IncomingFile,
    IncomingMessage,
    MessageHandler,
    OutgoingMessage,
    TransportError,
    Undeliverable,
)

_POLL_SECONDS = 25
_ALBUM_SECONDS = 1.0  # an album is whole once no part has come for this long
_UPLOAD_SECONDS = 120
_SPINNER_SECONDS = 2  # the next update waits for it
_ROW_WIDTH = 30  # characters of labels that fit side by side on a phone

_TAPPABLE_WORD = re.compile(r"(?<!\w)@\w+|(?<![\w/<>])/\w++(?:@\w+)?(?![/<>])", re.ASCII)


class TelegramTransport:
    """The `ChatTransport` that sends and receives messages as a Telegram bot.

    Telegram itself keeps each update until a poll confirms it, for a day at most.

    A file whose text is too long for a caption goes as two messages. `state_file` has a line with
    the ids of each such pair, so that a reply to either counts as a reply to the text.
    """

    def __init__(self, token: str, api_url: str | None, state_file: Path) -> None:
        self._token, self._api_url, self._state_file = token.strip(), api_url, state_file
        self._bot: Bot | None = None
        self._me: User | None = None
        self._files_ahead: dict[tuple[ChatAddress, ChatFile], str] = {}  # sent, unlike their text

    async def open(self) -> str:
        self._me = None
        _, me = await self._logged_in()
        return me.name

    async def listen(self, on_message: MessageHandler) -> None:
        bot, me = await self._logged_in()
        offset = None
        while True:
            updates = await self._poll(bot, offset)
            for group in grouped_by_album(updates):
                if incoming := incoming_message(group, me):
                    await on_message(
                        replace(incoming, replies_to=self._text_message_id(incoming.replies_to))
                    )
                elif invited := invitation(group[0], me):
                    await self._warn_of_privacy_mode(invited, on_message)
                if press := group[0].callback_query:
                    await self._stop_spinner(bot, press.id)
            # An offset is used once: after a quiet week the numbers may start again below it.
            offset = updates[-1].update_id + 1 if updates else None

    def split(self, text: str) -> list[str]:
        return splitting.split(text, MessageLimit.MAX_TEXT_LENGTH)

    async def send(self, to: ChatAddress, message: OutgoingMessage) -> str:
        if to.topic:
            with suppress(Undeliverable):  # the topic may be closed or deleted by now
                return await self._send(to, message)
        return await self._send(to._replace(topic=None), message)

    async def download(self, file: IncomingFile) -> bytes:
        bot, _ = await self._logged_in()
        with translating_errors(self._token):
            place = (await bot.get_file(file.source)).file_path or ""
        if self._api_url and place.startswith("/"):  # from a self-hosted server run with --local
            return await asyncio.to_thread(read_local, Path(place))
        return await asyncio.to_thread(download_url, place)

    async def hearing_problem(self, chat: ChatAddress) -> str | None:
        if not chat.id.startswith("-"):  # only a group's id is negative
            return None
        bot, _ = await self._logged_in()
        with translating_errors(self._token, chat.id):
            me = await bot.get_me()  # the setting may have changed since the login
            if me.can_read_all_group_messages:
                return None
            if (await bot.get_chat_member(chat.id, me.id)).status == ChatMember.ADMINISTRATOR:
                return None
        return (
            f"Telegram's privacy mode hides mentions of {me.name} in this group, so only replies "
            f"to the bot and commands such as /pause{me.name} arrive. Make the bot an "
            "administrator, or turn /setprivacy off at @BotFather and add the bot again."
        )

    async def typing(self, to: ChatAddress) -> None:
        bot, _ = await self._logged_in()
        with translating_errors(self._token, to.id):
            await bot.send_chat_action(to.id, ChatAction.TYPING, message_thread_id=to.topic)

    async def close(self) -> None:
        bot, self._bot = self._bot, None
        if bot:
            await bot.request.shutdown()

    async def _logged_in(self) -> tuple[Bot, User]:
        with translating_errors(self._token):
            bot = self._bot = self._bot or connect(self._token, self._api_url)
            me = self._me = self._me or await bot.get_me()
        return bot, me

    async def _poll(self, bot: Bot, offset: int | None) -> tuple[Update, ...]:
        """Wait for updates. If they end with a part of an album, wait for its other parts too."""
        updates: tuple[Update, ...] = ()
        while True:
            known = len(updates)
            with translating_errors(self._token):
                updates = await bot.get_updates(
                    offset, timeout=_POLL_SECONDS, allowed_updates=KINDS
                )
            if len(updates) <= known or not album_of(updates[-1]):
                return updates
            await asyncio.sleep(_ALBUM_SECONDS)

    async def _warn_of_privacy_mode(
        self, invited: IncomingMessage, on_message: MessageHandler
    ) -> None:
        with suppress(Undeliverable):  # the bot has been removed again
            if problem := await self.hearing_problem(invited.chat):
                await on_message(replace(invited, problem=problem))

    async def _send(self, to: ChatAddress, message: OutgoingMessage) -> str:
        text, file = _encodable(message.text), message.attachment
        if not file:
            return await self._send_text(to, text, message.buttons)
        if splitting.utf16_length(text) <= MessageLimit.CAPTION_LENGTH:
            return await self._send_file(to, file, text, message.buttons)
        if (to, file) not in self._files_ahead:
            self._files_ahead[to, file] = await self._send_file(to, file, "", ())
        sent = await self._send_text(to, text, message.buttons)
        if file_id := self._files_ahead.pop((to, file), None):
            self._record_pair(file_id, sent)
        return sent

    async def _send_text(self, to: ChatAddress, text: str, buttons: tuple[Button, ...]) -> str:
        bot, me = await self._logged_in()
        with translating_errors(self._token, to.id):
            sent = await bot.send_message(
                to.id,
                text,
                message_thread_id=to.topic,
                entities=_code_entities(text),
                link_preview_options=LinkPreviewOptions(is_disabled=True),
                reply_markup=_keyboard(buttons),
            )
            return id_of(sent, me)

    async def _send_file(
        self, to: ChatAddress, file: ChatFile, caption: str, buttons: tuple[Button, ...]
    ) -> str:
        bot, me = await self._logged_in()
        with translating_errors(self._token, to.id):
            sent = await bot.send_document(
                to.id,
                file.data or b"\n",  # Telegram takes no empty file
                filename=_encodable(file.name),
                message_thread_id=to.topic,
                caption=caption,
                caption_entities=_code_entities(caption),
                reply_markup=_keyboard(buttons),
                write_timeout=_UPLOAD_SECONDS,
                read_timeout=_UPLOAD_SECONDS,
            )
            return id_of(sent, me)

    async def _stop_spinner(self, bot: Bot, press: str) -> None:
        """Acknowledge a button press. Telegram refuses this for an old one, which still counts."""
        with suppress(TransportError), translating_errors(self._token):
            await asyncio.wait_for(bot.answer_callback_query(press), _SPINNER_SECONDS)

    def _record_pair(self, file_id: str, text_id: str) -> None:
        # Both have arrived, so a full disk must not have them sent again.
        with suppress(OSError):
            self._state_file.parent.mkdir(parents=True, exist_ok=True)
            self._state_file.touch(mode=0o600)
            with self._state_file.open("a") as file:
                file.write(f"\n{file_id} {text_id}")

    def _text_message_id(self, replied_to: str | None) -> str | None:
        """Return `replied_to` or, if that is a file that was sent apart, the id of its text."""
        if replied_to:
            with suppress(OSError):
                for line in self._state_file.read_text(errors="replace").splitlines():
                    file_id, _, text_id = line.partition(" ")
                    if file_id == replied_to and text_id:
                        return text_id
        return replied_to


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _code_entities(text: str) -> list[MessageEntity]:
    """Mark each @name and /word as code, or Telegram would make it a mention or a command."""
    spans = [match.span() for match in _TAPPABLE_WORD.finditer(text)]
    last = MessageLimit.MESSAGE_ENTITIES - 1
    if len(spans) > last:  # it ignores any further marks, so the last one covers the rest
        spans[last:] = [(spans[last][0], spans[-1][1])]
    marks = [MessageEntity(MessageEntity.CODE, start, end - start) for start, end in spans]
    return list(MessageEntity.adjust_message_entities_to_utf_16(text, marks))


def _keyboard(buttons: tuple[Button, ...]) -> InlineKeyboardMarkup | None:
    if not buttons:
        return None
    keys = [InlineKeyboardButton(_encodable(label), callback_data=data) for label, data in buttons]
    widest = max(len(button.label) for button in buttons)
    if len(keys) <= 4 and widest * len(keys) <= _ROW_WIDTH:
        return InlineKeyboardMarkup.from_row(keys)
    return InlineKeyboardMarkup.from_column(keys)
