"""A stand-in for Discord's gateway, with sessions, heartbeats, sequence numbers and resuming."""

import asyncio
import json
import secrets
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

DISPATCH, HEARTBEAT, IDENTIFY, RESUME, INVALID_SESSION, HELLO, HEARTBEAT_ACK = 0, 1, 2, 6, 9, 10, 11
GUILD_MESSAGES, DIRECT_MESSAGES = 1 << 9, 1 << 12
_MESSAGE_CONTENT = 1 << 15
_PRIVILEGED = 1 << 1 | 1 << 8 | _MESSAGE_CONTENT


class Connection:
    def __init__(self, transport):
        self.transport = transport
        self.frames = asyncio.Queue()  # a number is a close code
        self.session = None

    def send(self, op, data=None):
        self.frames.put_nowait({"op": op, "d": data, "s": None, "t": None})

    async def write_to(self, socket):
        with suppress(ConnectionError):
            while isinstance(frame := await self.frames.get(), dict):
                await socket.send_json(frame)
            await socket.close(code=frame)


@dataclass
class Session:
    intents: int
    connection: Connection | None
    events: list = field(default_factory=list)

    def dispatch(self, name, data):
        self.events.append({"op": DISPATCH, "t": name, "s": len(self.events) + 1, "d": data})
        if self.connection:
            self.connection.frames.put_nowait(self.events[-1])


class Gateway:
    def __init__(self, token, bot):
        self.token, self.bot = token, bot
        self.sessions, self.connections = {}, set()
        self.heartbeat_interval = 41.25  # seconds
        self.close_code = None  # with which every login is refused
        self.sessions_left = 1000
        self.heartbeats = self.identifies = self.resumes = 0
        self.may_read_content = False  # the switch in the developer portal

    @property
    def is_reading_content(self):
        return any(session.intents & _MESSAGE_CONTENT for session in self.sessions.values())

    def dispatch(self, name, data, intent=0):
        for session in self.sessions.values():
            if session.intents & intent == intent:
                session.dispatch(name, data)

    def drop(self, code=None):
        for session in self.sessions.values():
            session.connection = None
        for connection in self.connections:
            if code:
                connection.frames.put_nowait(code)
            else:
                connection.transport.abort()

    async def connect(self, request):
        socket = web.WebSocketResponse(timeout=1)
        await socket.prepare(request)
        connection = Connection(request.transport)
        self.connections.add(connection)
        writing = asyncio.create_task(connection.write_to(socket))
        connection.send(HELLO, {"heartbeat_interval": self.heartbeat_interval * 1000})
        try:
            await self._read(request, socket, connection)
        except TimeoutError:
            await socket.close(code=4009)
        finally:
            writing.cancel()
            self.connections.discard(connection)
            if connection.session and connection.session.connection is connection:
                connection.session.connection = None
        return socket

    async def _read(self, request, socket, connection):
        while True:
            frame = await socket.receive(timeout=self.heartbeat_interval + 10)
            if frame.type is WSMsgType.CLOSE and frame.data in (1000, 1001):
                kept = self.sessions.items()
                self.sessions = {id: each for id, each in kept if each is not connection.session}
            if frame.type is not WSMsgType.TEXT:
                return
            if code := self._answer(request, connection, frame.data):
                await socket.close(code=code)

    def _answer(self, request, connection, text):
        """Return a close code, if it deserves one."""
        if len(text.encode()) > 4096:
            return 4002
        frame = json.loads(text)
        op, data = frame["op"], frame["d"]
        if op == HEARTBEAT:
            self.heartbeats += 1
            return connection.send(HEARTBEAT_ACK)
        if op not in (IDENTIFY, RESUME):
            return 4001
        if connection.session:
            return 4005
        if data["token"] != self.token:
            return 4004
        if request.query.get("v") != "10":
            return 4012
        log_in = self._identify if op == IDENTIFY else self._resume
        return self.close_code or log_in(request, connection, data)

    def _identify(self, request, connection, data):
        if data["intents"] & _PRIVILEGED & ~(_MESSAGE_CONTENT if self.may_read_content else 0):
            return 4014
        self.identifies += 1
        self.sessions_left -= 1
        id = secrets.token_hex(16)
        connection.session = self.sessions[id] = Session(data["intents"], connection)
        ready = {"v": 10, "user": self.bot, "guilds": [], "session_id": id}
        ready["resume_gateway_url"] = f"ws://{request.host}/resume"
        ready["application"] = {"id": self.bot["id"], "flags": 0}
        return connection.session.dispatch("READY", ready)

    def _resume(self, request, connection, data):
        session = self.sessions.get(data["session_id"])
        if not session:
            return connection.send(INVALID_SESSION, False)
        if data["seq"] > len(session.events):
            return 4007
        self.resumes += 1
        connection.session, session.connection = session, connection
        for event in session.events[data["seq"] :]:
            connection.frames.put_nowait(event)
        return session.dispatch("RESUMED", {})
