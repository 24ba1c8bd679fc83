"""A stand-in for Telegram's Bot API, after https://core.telegram.org/bots/api."""

import itertools
import json
import re
import socket
import threading
import time
from contextlib import suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

TOKEN = "7000001:made-up_TokenOfTheStandIn0123456789"
BOT = {"id": 7000001, "is_bot": True, "first_name": "Hermit", "username": "hermit_test_bot"}

_FOUND_BY_ITSELF = {
    "bot_command": r"(?<![\w/<>])/[A-Za-z0-9_]{1,64}(@[A-Za-z0-9_]{3,32})?(?![\w/<>])",
    "mention": r"(?<!\w)@[A-Za-z0-9_]{4,32}(?!\w)",
}


class Sent(NamedTuple):
    id: int
    to: int
    text: str
    buttons: list  # their labels
    attachment: tuple | None  # name and bytes
    live: list  # the mentions and commands that Telegram has made of its text
    request: dict
    message: dict


class Refusal(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        if parameters:
            self.body["parameters"] = parameters


class _Dropped(Exception):
    pass


def _units(text):
    return len(text.encode("utf-16-le")) // 2


def _entities(text, given=()):
    """Those that are found in a text, by their words. None is found inside code."""
    code = [each for each in given[:100] if each["type"] in ("code", "pre")]
    for kind, pattern in _FOUND_BY_ITSELF.items():
        for match in re.finditer(pattern, text):
            start, length = _units(text[: match.start()]), _units(match[0])
            if not any(0 <= start - each["offset"] < each["length"] for each in code):
                yield match[0], {"type": kind, "offset": start, "length": length}


def _person(user):
    return {"id": user, "is_bot": False, "first_name": f"User {user}"}


def _chat(chat):
    return {"id": chat, "type": "private" if chat > 0 else "supergroup"}


def _in_topic(topic):
    return {"message_thread_id": topic, "is_topic_message": True}


def _keys(message):
    rows = message.get("reply_markup", {}).get("inline_keyboard", [])
    return [key for row in rows for key in row]


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError, _Dropped):
            super().handle()

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self._respond(self.server.api.download)

    def do_POST(self):
        self._respond(lambda path: self.server.api.answer(path, self._fields()))

    def _respond(self, answer):
        try:
            status, body = answer(unquote(self.path))
        except Refusal as refusal:
            status, body = refusal.status, refusal.body
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _fields(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        kind = self.headers.get("content-type", "")
        if not kind.startswith("multipart/"):
            return dict(parse_qsl(body.decode()))
        form = message_from_bytes(
            f"content-type: {kind}\r\n\r\n".encode() + body, policy=policy.HTTP
        )
        fields = {}
        for part in form.iter_parts():
            name = part.get_param("name", header="content-disposition")
            data, filename = part.get_payload(decode=True), part.get_filename()
            fields[name] = (filename, data) if filename else data.decode()
        return fields


class TelegramApi:
    """With a port, it waits to be given a socket. Without, it serves at once on a free one."""

    TOKEN = TOKEN

    def __init__(self, port=None):
        self.sent = []
        self.typing = []  # chats
        self.spinning = set()  # presses that the bot has not answered
        self.blocked_by = set()
        self.webhook = False
        self.privacy_mode = False  # a real bot starts with it on
        self.administers = set()  # groups
        self.deleted_topics = set()
        self.files = {}  # the content of each, by its id
        self.downloads = []  # the ids of the files that the bot has asked for
        self.before_download = None  # called first; it may wait, or raise a `Refusal`
        self.unconfirmed = []
        self.polls = 0
        self.next_update_id = 500
        self._last_update = None
        self._again = []
        self._failures = []
        self._is_down = False
        self._ids = itertools.count(1)
        self._changed = threading.Condition()
        self._servers = []
        if port is None:
            listener = socket.create_server(("127.0.0.1", 0))
            port = listener.getsockname()[1]
            self.serve(listener)
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def serve(self, listener):
        server = ThreadingHTTPServer(listener.getsockname(), _Handler, bind_and_activate=False)
        server.socket.close()
        server.socket, server.api = listener, self
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self._servers.append(server)

    def close(self):
        self.down()
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def say(self, user, text, replies_to=None, *, chat=None, kind="message", topic=None, **fields):
        """`replies_to` is one of `sent`, or its id. A group's id is negative."""
        message = {"message_id": next(self._ids), "date": int(time.time()), "from": _person(user)}
        if replies_to is not None:
            earlier = next(each for each in self.sent if replies_to in (each, each.id))
            message["reply_to_message"] = earlier.message
            chat = chat or earlier.to
        if text:
            message |= {"text": text, "entities": [each for _, each in _entities(text)]}
        if topic:
            start = {"message_id": topic, "date": 1, "chat": _chat(chat or user), "from": BOT}
            start["forum_topic_created"] = {"name": "A topic", "icon_color": 7322096}
            message = {"reply_to_message": start} | message | _in_topic(topic)
        message |= {"chat": _chat(chat or user)} | fields
        if not self._is_hidden(message):
            self._queue({kind: message})
        return message["message_id"]

    def send_file(self, user, data, name=None, caption="", *, size=None, **fields):
        """Without a name it is a photo, which comes in two sizes. `size` is what is claimed."""
        id = f"file{next(self._ids)}"
        self.files[id] = data
        file = {
            "file_id": id,
            "file_unique_id": id,
            "file_size": len(data) if size is None else size,
        }
        if name:
            fields["document"] = file | {"file_name": name}
        else:
            small = {"file_id": "small", "file_unique_id": "small", "width": 90, "height": 60}
            fields["photo"] = [small, file | {"width": 1280, "height": 853}]
        if caption:
            fields["caption"] = caption
            fields["caption_entities"] = [each for _, each in _entities(caption)]
        return self.say(user, "", **fields)

    def edit(self, user, id, text, **fields):
        self.say(
            user, text, kind="edited_message", message_id=id, edit_date=next(self._ids), **fields
        )

    def _is_hidden(self, message):
        """Whether privacy mode keeps it from the bot."""
        chat, text = message["chat"]["id"], message.get("text", message.get("caption"))
        if not self.privacy_mode or chat > 0 or chat in self.administers or text is None:
            return False
        is_reply = message.get("reply_to_message", {}).get("from") == BOT
        return not (is_reply or re.match(rf"/\w+@{BOT['username']}", text))

    def press(self, user, sent, label):
        data = _keys(sent.message)[sent.buttons.index(label)]["callback_data"]
        query = {"id": str(next(self._ids)), "from": _person(user), "chat_instance": str(sent.to)}
        self.spinning.add(query["id"])
        self._queue({"callback_query": query | {"message": sent.message, "data": data}})

    def redeliver(self):
        """The last update comes once more, whatever the offset."""
        with self._changed:
            self._again.append(self._last_update)
            self._changed.notify_all()

    def fail_next(self, n, how):
        """The next sends get 429, 500, "drop", a `Refusal`, or a status and a body."""
        self._failures += [how] * n

    def down(self):
        with self._changed:
            self._is_down = True
            self._changed.notify_all()

    def up(self):
        self._is_down = False

    def answer(self, path, fields):
        if self._is_down:
            raise _Dropped
        match = re.fullmatch(r"/bot(\d+:[^/]+)/(\w+)", path)
        if match and match[1] != TOKEN:
            raise Refusal(401, "Unauthorized")
        methods = {
            "getme": lambda fields: BOT | {"can_read_all_group_messages": not self.privacy_mode},
            "getchatmember": self._get_chat_member,
            "getfile": self._get_file,
            "getupdates": self._get_updates,
            "sendmessage": self._send_message,
            "senddocument": self._send_document,
            "sendchataction": self._send_chat_action,
            "answercallbackquery": self._answer_callback_query,
        }
        name = match[2].lower() if match else None
        if name not in methods:
            raise Refusal(404, "Not Found")
        with self._changed:
            if name in ("sendmessage", "senddocument") and self._failures:
                how = self._failures.pop(0)
                if how is not None:  # None lets one send through
                    return self._fail(how)
            return 200, {"ok": True, "result": methods[name](fields)}

    def download(self, path):
        id = path.removeprefix(f"/file/bot{TOKEN}/documents/")
        if self.before_download:
            self.before_download()
        if id not in self.files:
            raise Refusal(404, "Not Found")
        return 200, self.files[id]

    def _get_file(self, fields):
        id = fields["file_id"]
        self.downloads.append(id)
        if id not in self.files:
            raise Refusal(400, "Bad Request: wrong file_id or the file is temporarily unavailable")
        if isinstance(self.files[id], Path):  # as a server that is run with --local answers
            return {"file_id": id, "file_unique_id": id, "file_path": str(self.files[id])}
        if len(self.files[id]) > 20 * 2**20:
            raise Refusal(400, "Bad Request: file is too big")
        return {"file_id": id, "file_unique_id": id, "file_path": f"documents/{id}"}

    def _get_chat_member(self, fields):
        if self._recipient(fields) not in self.administers:
            return {"status": "member", "user": BOT}
        rights = (
            *("be_edited", "manage_chat", "delete_messages", "manage_video_chats", "change_info"),
            *("restrict_members", "promote_members", "invite_users"),
            *("post_stories", "edit_stories", "delete_stories"),
        )
        member = {"status": "administrator", "user": BOT, "is_anonymous": False}
        return member | {f"can_{right}": False for right in rights}

    def _fail(self, how):
        if isinstance(how, tuple):
            return how
        if isinstance(how, Refusal):
            raise how
        if str(how).startswith("drop"):
            raise _Dropped
        raise {
            429: Refusal(429, "Too Many Requests: retry after 1", retry_after=1),
            500: Refusal(500, "Internal Server Error"),
        }[int(how)]

    def _queue(self, update):
        with self._changed:
            self._last_update = update | {"update_id": self.next_update_id}
            self.next_update_id += 1
            self.unconfirmed.append(self._last_update)
            self._changed.notify_all()

    def _get_updates(self, fields):
        if self.webhook:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        self.polls += 1
        poll, offset = self.polls, int(fields.get("offset", 0))
        self._changed.notify_all()
        if offset < 0:
            self.unconfirmed = self.unconfirmed[offset:]
        self.unconfirmed = [each for each in self.unconfirmed if each["update_id"] >= offset]

        def due():
            return self._again + [each for each in self.unconfirmed if each["update_id"] >= offset]

        seconds = float(fields.get("timeout", 0))
        self._changed.wait_for(lambda: due() or self._is_down or poll != self.polls, seconds)
        if self._is_down:
            raise _Dropped
        if poll != self.polls:
            raise Refusal(409, "Conflict: terminated by other getUpdates request")
        updates, self._again = due(), []
        if kinds := json.loads(fields.get("allowed_updates", "[]")):
            updates = [each for each in updates if each.keys() & set(kinds)]
        return updates[: min(int(fields.get("limit", 100)), 100)]

    def _send_message(self, fields):
        text = fields.get("text", "")
        if not text.strip():
            raise Refusal(400, "Bad Request: message text is empty")
        if _units(text) > 4096:
            raise Refusal(400, "Bad Request: message is too long")
        return self._deliver(fields, text, fields.get("entities"), {"text": text})

    def _send_document(self, fields):
        caption, (name, data) = fields.get("caption", ""), fields["document"]
        if _units(caption) > 1024:
            raise Refusal(400, "Bad Request: message caption is too long")
        if not data:
            raise Refusal(400, "Bad Request: file must be non-empty")
        if len(data) > 50 * 2**20:
            raise Refusal(413, "Request Entity Too Large")
        document = {"file_id": "file", "file_unique_id": "file", "file_name": name}
        content = {"document": document} | ({"caption": caption} if caption else {})
        return self._deliver(fields, caption, fields.get("caption_entities"), content)

    def _deliver(self, fields, text, entities, content):
        to = self._recipient(fields)
        message = {"message_id": next(self._ids), "date": int(time.time()), "from": BOT}
        message |= {"chat": _chat(to)} | content
        if topic := int(fields.get("message_thread_id", 0)):
            if topic in self.deleted_topics:
                raise Refusal(400, "Bad Request: message thread not found")
            message |= _in_topic(topic)
        if "reply_markup" in fields:
            message["reply_markup"] = json.loads(fields["reply_markup"])
        if not all(1 <= len(key["callback_data"].encode()) <= 64 for key in _keys(message)):
            raise Refusal(400, "Bad Request: BUTTON_DATA_INVALID")
        given = json.loads(entities or "[]")
        if any(each["offset"] + each["length"] > _units(text) for each in given):
            raise Refusal(400, "Bad Request: entity ends after the end of the text")
        labels = [key["text"] for key in _keys(message)]
        live = [word for word, _ in _entities(text, given)]
        file = fields.get("document")
        self.sent.append(Sent(message["message_id"], to, text, labels, file, live, fields, message))
        return message

    def _recipient(self, fields):
        if not re.fullmatch(r"-?\d+", fields.get("chat_id", "")):
            raise Refusal(400, "Bad Request: chat not found")
        if int(fields["chat_id"]) in self.blocked_by:
            raise Refusal(403, "Forbidden: bot was blocked by the user")
        return int(fields["chat_id"])

    def _send_chat_action(self, fields):
        self.typing.append(self._recipient(fields))
        return True

    def _answer_callback_query(self, fields):
        if fields["callback_query_id"] not in self.spinning:
            raise Refusal(400, "Bad Request: query is too old or query ID is invalid")
        self.spinning.remove(fields["callback_query_id"])
        return True
