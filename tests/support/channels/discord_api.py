"""A stand-in for Discord on loopback, after its documentation of version 10 of the API."""

import asyncio
import functools
import json
import re
import socket
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from aiohttp import web

from tests.support.channels.discord_gateway_api import DIRECT_MESSAGES, GUILD_MESSAGES, Gateway

TOKEN = "made-up.discord.token-for-tests"
BOT = {"id": "900", "username": "hermit", "discriminator": "0", "avatar": None, "bot": True}
SERVER, CHANNEL = "700", "701"  # the one server that the bot is in, and a channel of it
_EPOCH = 1_420_070_400_000
_SUPPRESS_EMBEDS = 1 << 2
_LITERAL = re.compile(r"\\([^\w\s]|_)|<(https?://[^\s>]+)>")
_MARKUP = re.compile(r"[*_~`|\[]|<[@#:/t]|@everyone|@here|:\w+:|^ *([-+#>]|\d+\. )", re.MULTILINE)


@dataclass(frozen=True)
class Sent:
    id: str
    to: int  # a user, or a server's channel
    text: str  # as the reader sees it
    buttons: list[str]
    attachment: tuple[str, bytes] | None
    is_plain: bool  # whether nothing in it is markup, or may become a mention or an embed
    payload: dict


def _json(body, status=200, headers=None):
    """With no charset in its type, as Discord's."""
    data = json.dumps(body).encode()
    return web.Response(body=data, status=status, headers=headers, content_type="application/json")


def _error(status, code, message):
    return _json({"code": code, "message": message}, status)


def _length(text):
    return len(text.encode("utf-16-le")) // 2


def _buttons(payload):
    return [button for row in payload.get("components", []) for button in row["components"]]


def _fault_in(payload):
    rows, buttons = payload.get("components", []), _buttons(payload)
    ids = [button["custom_id"] for button in buttons]
    faults = {
        "content": _length(payload.get("content", "")) > 2000,
        "nonce": len(str(payload.get("nonce", ""))) > 25,
        "components": len(rows) > 5 or any(not 0 < len(row["components"]) <= 5 for row in rows),
        "label": any(not 0 < _length(button["label"]) <= 80 for button in buttons),
        "custom_id": len(set(ids)) < len(ids) or any(not 0 < len(id) <= 100 for id in ids),
    }
    return next((name for name, is_faulty in faults.items() if is_faulty), None)


def _in_its_thread(method):
    @functools.wraps(method)
    def call(self, *arguments, **options):
        async def run():
            return method(self, *arguments, **options)

        return self._wait_for(run())

    return call


class DiscordApi:
    TOKEN = TOKEN

    def __init__(self, port=None):
        """With a port, it waits for `serve`. Without, it serves on one of its own choice."""
        self.sent = []
        self.typing = []  # to whom
        self.acknowledged = []  # the ids of presses, if it was in time
        self.closed_to = set()  # users who take no private messages
        self.forbidden = set()  # channels
        self.files = {}  # the content of each attachment, by its id
        self.retry_after = 0.2
        self.before_history = None  # called with whose history is asked for
        self.gateway = Gateway(TOKEN, BOT)
        self._history = defaultdict(list, {CHANNEL: []})
        self._user_of = {}  # by private channel
        self._nonces, self._presses, self._failures = {}, {}, []
        self._last_id, self._last_event, self._is_down = 0, None, False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._runner = web.AppRunner(self._application(), access_log=None, shutdown_timeout=1)
        self._wait_for(self._runner.setup())
        if port is None:
            listener = socket.create_server(("127.0.0.1", 0))
            port = listener.getsockname()[1]
            self.serve(listener)
        self.url = f"http://127.0.0.1:{port}"

    def serve(self, listener):
        self._wait_for(web.SockSite(self._runner, listener).start())

    def close(self):
        if self._loop.is_closed():
            return
        self.down()
        self._wait_for(self._runner.cleanup())
        self._wait_for(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def is_listened_to(self):
        return any(session.connection for session in list(self.gateway.sessions.values()))

    @_in_its_thread
    def say(self, user, text, replies_to=None, channel=None, ping=True, files=(), **fields):
        """In private, or in a server's `channel`. `replies_to` is a `Sent`, or its id.

        Each of `files` is a name and its bytes.
        """
        where = channel or self._private_channel(user)
        message = self._message(where, {"id": str(user), "username": f"user{user}"}, text)
        if re.search(rf"<@!?{BOT['id']}>", text):
            message["mentions"] = [BOT]
        if replies_to:
            id = str(getattr(replies_to, "id", replies_to))
            replied = next((each for each in self._history[where] if each["id"] == id), None)
            message |= {"type": 19, "referenced_message": replied}
            message["message_reference"] = {"type": 0, "message_id": id, "channel_id": where}
            if replied and ping:
                message["mentions"].append(replied["author"])
        for name, data in files:
            self.files[id := self._new_id()] = data
            url = f"{self.url}/attachments/{id}?ex=made-up"
            message["attachments"].append(
                {"id": id, "filename": name, "size": len(data), "url": url}
            )
        message |= fields
        if channel and BOT not in message["mentions"] and not self.gateway.is_reading_content:
            message |= {"content": "", "attachments": []}
        self._last_event = self._post(message)
        return message["id"]

    @_in_its_thread
    def press(self, user, sent, label):
        button = next(each for each in _buttons(sent.payload) if each["label"] == label)
        id, who = self._new_id(), {"id": str(user), "username": f"user{user}"}
        event = {"id": id, "type": 3, "token": f"press{id}", "application_id": BOT["id"]}
        event["data"] = {"component_type": 2, "custom_id": button["custom_id"]}
        event["message"] = {"id": sent.id, "author": BOT}
        if str(sent.to) in self._history:
            event |= {"channel_id": str(sent.to), "guild_id": SERVER, "member": {"user": who}}
        else:
            event |= {"channel_id": self._private_channel(sent.to), "user": who}
        self._presses[id, event["token"]] = time.monotonic()
        self._last_event = "INTERACTION_CREATE", event
        self.gateway.dispatch(*self._last_event)
        return id

    @_in_its_thread
    def edit(self, text=None):
        """The last thing said. Without a text, Discord only adds the preview of a link."""
        _, message, intent = self._last_event
        change = {"embeds": [{"type": "link"}], "edited_timestamp": None}
        if text:
            change = {"content": text, "edited_timestamp": datetime.now(UTC).isoformat()}
        self.gateway.dispatch("MESSAGE_UPDATE", message | change, intent)

    @_in_its_thread
    def redeliver(self):
        self.gateway.dispatch(*self._last_event)

    @_in_its_thread
    def fail_next(self, count, how):
        """Sends fail with an HTTP status, or by "drop", or by "drop after" they have arrived."""
        self._failures += [str(how)] * count

    @_in_its_thread
    def drop_gateway(self, code=None, resumable=True):
        self.gateway.drop(code)
        if not resumable:
            self.gateway.sessions.clear()

    @_in_its_thread
    def down(self):
        """No session outlasts it, so what is said meanwhile is only in the history."""
        self._is_down = True
        self.gateway.drop()
        self.gateway.sessions.clear()

    @_in_its_thread
    def up(self):
        self._is_down = False

    def _wait_for(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _new_id(self):
        time.sleep(0.001)  # so that it is later than whatever the test did before
        self._last_id = max(self._last_id + 1, (int(time.time() * 1000) - _EPOCH) << 22)
        return str(self._last_id)

    def _private_channel(self, user):
        channel = str(int(user) + 10**15)
        self._user_of[channel] = int(user)
        self._history.setdefault(channel, [])
        return channel

    def _message(self, channel, author, content):
        message = {"id": self._new_id(), "type": 0, "channel_id": channel, "author": author}
        message["timestamp"] = datetime.now(UTC).isoformat()
        return message | {"content": content, "mentions": [], "attachments": []}

    def _post(self, message):
        self._history[message["channel_id"]].append(message)
        if message["channel_id"] in self._user_of:
            event = "MESSAGE_CREATE", message, DIRECT_MESSAGES
        else:
            event = "MESSAGE_CREATE", message | {"guild_id": SERVER}, GUILD_MESSAGES
        self.gateway.dispatch(*event)
        return event

    def _application(self):
        application = web.Application(middlewares=[self._admit], client_max_size=25 * 2**20)
        routes = [
            web.get("/gateway", self.gateway.connect),
            web.get("/resume", self.gateway.connect),
            web.get("/api/v10/users/@me", self._get_bot),
            web.get("/attachments/{id}", self._get_attachment),
            web.get("/api/v10/oauth2/applications/@me", self._get_application),
            web.get("/api/v10/gateway/bot", self._get_gateway),
            web.post("/api/v10/users/@me/channels", self._open_private_channel),
            web.get("/api/v10/channels/{channel}/messages", self._get_messages),
            web.post("/api/v10/channels/{channel}/messages", self._send),
            web.post("/api/v10/channels/{channel}/typing", self._type),
            web.post("/api/v10/interactions/{id}/{token}/callback", self._acknowledge),
        ]
        application.add_routes(routes)
        return application

    @web.middleware
    async def _admit(self, request, handler):
        if self._is_down:
            return self._hang_up(request)
        needs_token = request.path.startswith("/api/") and "token" not in request.match_info
        if needs_token and request.headers.get("Authorization") != f"Bot {self.gateway.token}":
            return _error(401, 0, "401: Unauthorized")
        channel = request.match_info.get("channel")
        if channel and channel not in self._history:
            return _error(404, 10003, "Unknown Channel")
        if channel in self.forbidden:
            return _error(403, 50001, "Missing Access")
        return await handler(request)

    def _hang_up(self, request):
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def _get_bot(self, request):
        return _json(BOT)

    async def _get_application(self, request):
        return _json({"id": BOT["id"], "flags": self.gateway.may_read_content << 19})

    async def _get_attachment(self, request):
        data = self.files.get(request.match_info["id"])
        return web.Response(status=404) if data is None else web.Response(body=data)

    async def _get_gateway(self, request):
        limit = {"total": 1000, "remaining": self.gateway.sessions_left}
        limit |= {"reset_after": 3_600_000, "max_concurrency": 1}
        url = f"ws://{request.host}/gateway"
        return _json({"url": url, "shards": 1, "session_start_limit": limit})

    async def _open_private_channel(self, request):
        user = (await request.json())["recipient_id"]
        return _json({"id": self._private_channel(user), "type": 1, "recipients": [{"id": user}]})

    async def _get_messages(self, request):
        after, limit = int(request.query["after"]), int(request.query.get("limit", 50))
        if not 1 <= limit <= 100:
            return _error(400, 50035, "Invalid Form Body")
        channel = request.match_info["channel"]
        if self.before_history:
            await asyncio.to_thread(self.before_history, self._reader_of(channel))
        history = self._history[channel]
        return _json([each for each in history if int(each["id"]) > after][:limit][::-1])

    async def _type(self, request):
        self.typing.append(self._reader_of(request.match_info["channel"]))
        return web.Response(status=204)

    async def _acknowledge(self, request):
        id = request.match_info["id"]
        pressed_at = self._presses.get((id, request.match_info["token"]))
        if id in self.acknowledged:
            return _error(400, 40060, "Interaction has already been acknowledged.")
        if pressed_at is None or time.monotonic() - pressed_at > 3:
            return _error(404, 10062, "Unknown interaction")
        if (await request.json())["type"] not in (4, 5, 6, 7, 9):
            return _error(400, 50035, "Invalid Form Body")
        self.acknowledged.append(id)
        return web.Response(status=204)

    def _reader_of(self, channel):
        return self._user_of.get(channel, int(channel))

    async def _send(self, request):
        if request.content_type == "multipart/form-data":
            form = await request.post()
            with form["files[0]"].file as file:
                attachment = form["files[0]"].filename, file.read()
            payload = json.loads(form["payload_json"])
        else:
            payload, attachment = await request.json(), None
        failure = self._failures.pop(0) if self._failures else ""
        if failure.isdigit():
            return self._failure(int(failure))
        if failure in ("", "drop after"):
            response = self._deliver(request.match_info["channel"], payload, attachment)
        return self._hang_up(request) if failure else response

    def _failure(self, status):
        if status != 429:
            return _error(status, 0, f"{status}: as the test asked")
        body = {"message": "You are being rate limited.", "retry_after": self.retry_after}
        headers = {"Retry-After": str(int(self.retry_after) + 1), "Via": "1.1 google"}
        return _json(body | {"global": False}, 429, headers)

    def _deliver(self, channel, payload, attachment):
        content, to = payload.get("content", ""), self._reader_of(channel)
        if fault := _fault_in(payload):
            return _error(400, 50035, f"Invalid Form Body\nIn {fault}: out of bounds")
        if not (content.strip() or attachment or _buttons(payload)):
            return _error(400, 50006, "Cannot send an empty message")
        if attachment and len(attachment[1]) > 10 * 2**20:
            return _error(413, 40005, "Request entity too large")
        if to in self.closed_to:
            return _error(403, 50007, "Cannot send messages to this user")
        if payload.get("enforce_nonce") and payload.get("nonce") in self._nonces:
            return _json(self._nonces[payload["nonce"]])
        message = self._nonces[payload.get("nonce")] = self._message(channel, BOT, content)
        self._post(message)
        text = _LITERAL.sub(lambda found: found[1] or found[2], content)
        is_plain = (
            not _MARKUP.search(_LITERAL.sub("\0", content))
            and payload.get("allowed_mentions") == {"parse": []}
            and bool(payload.get("flags", 0) & _SUPPRESS_EMBEDS)
        )
        labels = [button["label"] for button in _buttons(payload)]
        self.sent.append(Sent(message["id"], to, text, labels, attachment, is_plain, payload))
        return _json(message)
