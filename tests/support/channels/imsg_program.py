"""A stand-in for the program `imsg rpc`, after docs/rpc.md and docs/json.md of openclaw/imsg.

Its first argument is the folder in which `imsg_mac.Mac` keeps the messages. Where imsg's source
differs from its documentation, as in the keys of an attachment, this follows the source.
"""

import fcntl
import json
import os
import select
import shutil
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path

_PARAMS = {
    "chats.list": {"limit": int},
    "messages.history": {
        "chat_id": int,
        "limit": int,
        "start": str,
        "end": str,
        "attachments": bool,
    },
    "watch.subscribe": {"since_rowid": int, "attachments": bool},
    "message.send_status": {"guid": str},
    "send": {"to": str, "text": str, "file": str, "service": str},
}


class RpcError(Exception):
    pass


def rows_in(folder):
    with open(folder / "rows", "a+") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        file.seek(0)
        return [json.loads(line) | {"id": id} for id, line in enumerate(file, 1)]


def add_row(folder, handle, text, *, at=None, files=(), service="iMessage", **fields):
    """Each of `files` is a path. Return the new message's guid."""
    row = {"guid": str(uuid.uuid4()).upper(), "sender": handle, "is_from_me": False}
    row |= {"chat_identifier": handle, "participants": [handle], "is_group": False}
    row |= {"text": "\N{OBJECT REPLACEMENT CHARACTER}" * len(files) + text, "service": service}
    row["created_at"] = (at or datetime.now(UTC)).isoformat()
    row["attachments"] = [
        {"transfer_name": file.name, "original_path": str(file), "total_bytes": file.stat().st_size}
        for file in files
    ]
    with open(folder / "rows", "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(json.dumps(row | fields) + "\n")
    return row["guid"]


class Server:
    def __init__(self, folder):
        self.folder, self.cursor, self.with_attachments = folder, None, False

    def run(self):
        unread = b""
        while True:
            if select.select([0], [], [], 0.01)[0]:
                if not (data := os.read(0, 65536)):
                    return
                *lines, unread = (unread + data).split(b"\n")
                for line in lines:
                    self.answer(json.loads(line))
            if self.cursor is not None:
                for message in self.messages(self.with_attachments)[self.cursor :]:
                    self.write(method="message", params={"subscription": 1, "message": message})
                    self.cursor = message["id"]

    def write(self, **record):
        print(json.dumps({"jsonrpc": "2.0"} | record), flush=True)

    def answer(self, request):
        method, params = request["method"], request.get("params", {})
        failures = json.loads((self.folder / "failures").read_text())
        try:
            if failure := failures.get(method) or failures.get("*"):
                raise RpcError(*failure)
            if method not in _PARAMS:
                raise RpcError(-32601, method)
            if any(type(value) is not _PARAMS[method].get(key) for key, value in params.items()):
                raise RpcError(-32602, "a key is unknown, or its value has the wrong type")
            self.write(id=request["id"], result=getattr(self, method.replace(".", "_"))(**params))
        except RpcError as error:
            code, data = error.args
            self.write(id=request["id"], error={"code": code, "message": "Error", "data": data})

    def messages(self, attachments):
        """As on macOS 26, neither a message nor its chat shows whether it is an SMS."""
        chats, rows = {}, rows_in(self.folder)
        for row in rows:
            del row["service"]
            row["chat_id"] = chats.setdefault(row["chat_identifier"], len(chats) + 1)
            row["chat_guid"] = f"any;{'+' if row['is_group'] else '-'};{row['chat_identifier']}"
            row["attachments"] = [
                each | {"missing": not Path(each["original_path"]).exists()}
                for each in row["attachments"] * attachments
            ]
        return rows

    def chats_list(self, limit=20):
        chats = {}
        for row in reversed(self.messages(attachments=False)):
            chat = {"id": row["chat_id"], "identifier": row["chat_identifier"]}
            chats.setdefault(chat["id"], chat | {k: row[k] for k in ("participants", "is_group")})
        return {"chats": list(chats.values())[:limit]}

    def messages_history(self, chat_id, limit=50, start=None, end=None, attachments=False):
        time = datetime.fromisoformat
        found = [
            row
            for row in self.messages(attachments)
            if row["chat_id"] == chat_id
            and (not start or time(start) <= time(row["created_at"]))
            and (not end or time(row["created_at"]) < time(end))
        ]
        return {"messages": sorted(found, key=lambda row: row["created_at"], reverse=True)[:limit]}

    def watch_subscribe(self, since_rowid=0, attachments=False):
        self.cursor, self.with_attachments = since_rowid or len(rows_in(self.folder)), attachments
        (self.folder / f"watching-{os.getpid()}").touch()
        return {"subscription": 1, "buffer_limit": 256}

    def message_send_status(self, guid):
        services = (row["service"] for row in rows_in(self.folder) if row["guid"] == guid)
        return {"ok": True, "guid": guid, "service": next(services, None)}

    def send(self, to, text="", file=None, service="auto"):
        is_own = to == (self.folder / "own handle").read_text()
        parts = [(text, [])]
        if file:
            staged = self.folder / str(uuid.uuid4())
            staged.mkdir()
            parts.append(("", [Path(shutil.copy(file, staged))]))
        guids = []
        for words, files in parts:
            guids.append(add_row(self.folder, to, words, files=files, is_from_me=True, via=service))
            if is_own:  # in a chat with oneself, it also arrives
                add_row(self.folder, to, words, files=files, destination_caller_id=to)
        return {"ok": True, "guid": guids[0]}


if __name__ == "__main__":
    assert sys.argv[2:] == ["rpc"]
    Server(Path(sys.argv[1])).run()
