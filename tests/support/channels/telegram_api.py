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


def _keys(message):
    rows = message.get("reply_markup", {}).get("inline_keyboard", [])
    return [key for row in rows for key in row]


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError, _Dropped):
            super().handle()

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        try:
            status, body = self.server.api.answer(unquote(self.path), self._fields())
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

    def say(self, user, text, replies_to=None, *, chat=None, kind="message", **fields):
        """`replies_to` is one of `sent`, or its id. A group's id is negative."""
        message = {"message_id": next(self._ids), "date": int(time.time()), "from": _person(user)}
        if replies_to is not None:
            earlier = next(each for each in self.sent if replies_to in (each, each.id))
            message["reply_to_message"] = earlier.message
            chat = chat or earlier.to
        if text:
            message |= {"text": text, "entities": [each for _, each in _entities(text)]}
        self._queue({kind: message | {"chat": _chat(chat or user)} | fields})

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
            "getme": lambda fields: BOT,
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
