"""The board's tools over MCP, spoken to as a client would."""

import json
import socket
import subprocess

from jsonschema import Draft202012Validator

from hermit.model.sessions.answers import RECORDS
from hermit.model.sessions.tools import described
from hermit.supervisor.client import ask, reply
from hermit.system.programs import python_command


def exchange(address, *messages):
    lines = (m if isinstance(m, str) else json.dumps({"jsonrpc": "2.0", **m}) for m in messages)
    command = [*python_command("hermit.supervisor.tool_server", stdlib_only=True), address]
    server = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert (server.returncode, server.stderr) == (0, "")
    return [json.loads(line) for line in server.stdout.splitlines()]


def call(tool, arguments):
    return {"id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


def test_it_agrees_on_a_protocol_and_answers_no_notification():
    known, unknown, pong = exchange(
        "nowhere",
        {"id": 0, "method": "initialize", "params": {"protocolVersion": "2024-11-05"}},
        {"method": "notifications/initialized"},
        {"id": "b", "method": "initialize", "params": {"protocolVersion": "2099-01-01"}},
        {"id": 2, "method": "ping"},
    )
    assert (known["id"], known["result"]["protocolVersion"]) == (0, "2024-11-05")
    assert (unknown["id"], unknown["result"]["protocolVersion"]) == ("b", "2025-06-18")
    assert known["result"]["capabilities"] == {"tools": {}}
    assert pong == {"jsonrpc": "2.0", "id": 2, "result": {}}


def test_it_lists_the_tools_with_valid_schemas():
    schemas = {tool["name"]: tool["inputSchema"] for tool in described(None)}
    assert " ".join(schemas) == (
        "complete block note show board comment create link attach notify recall jot learn"
    )
    assert list(schemas["complete"]["properties"]) == ["summary"]
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    for record in RECORDS.values():
        (complete,) = (tool for tool in described(record) if tool["name"] == "complete")
        assert complete["inputSchema"]["required"] == ["summary", "answer"]
        Draft202012Validator.check_schema(complete["inputSchema"])


def test_a_bad_message_gets_an_error_and_the_server_goes_on():
    *errors, pong = exchange(
        "nowhere",
        "not JSON",
        "[" * 100_000,
        {"id": 1, "method": "server/discover"},
        {"id": 2, "method": "tools/call", "params": [1]},
        {"id": 3, "method": "ping"},
    )
    assert [each["error"]["code"] for each in errors] == [-32700, -32700, -32601, -32602]
    assert pong["id"] == 3


def test_a_refused_call_is_a_result_that_the_model_can_read(worker):
    refusals = {
        "there is no tool finish": call("finish", {}),
        "complete needs `summary`": call("complete", None),
        "has no argument card": call("complete", {"summary": "done", "card": "other"}),
        "must be a JSON object": call("note", ["text"]),
        "`text` must be text": call("note", {"text": json.loads("[" * 600 + "]" * 600)}),
    }
    *refused, granted = exchange(worker.socket, *refusals.values(), call("note", {"text": "é\n☃"}))

    for words, response in zip(refusals, refused, strict=True):
        assert response["result"]["isError"] and words in response["result"]["content"][0]["text"]
    assert not granted["result"]["isError"]
    assert worker.exit()["progress"] == ["é\n☃"]


def test_a_request_that_is_too_long_is_refused_and_the_session_goes_on(worker):
    granted, text = ask(worker.socket, {"tool": "note", "arguments": {"text": "x" * 5_000_000}})

    assert not granted and "too long" in text
    assert ask(worker.socket, {"tool": "heartbeat"}) == (True, "ok")


def test_a_call_with_no_supervisor_is_an_error_for_the_model():
    (response,) = exchange("nowhere", call("heartbeat", {}))
    assert response["result"]["isError"]
    assert "the session may be over" in response["result"]["content"][0]["text"]


def test_a_running_call_holds_up_no_ping_and_a_cancelled_one_gets_no_answer(user):
    def send(*messages):
        server.stdin.writelines(f"{json.dumps(each)}\n" for each in messages)
        server.stdin.flush()

    def next_call():
        connection, _ = supervisor.accept()
        with connection.makefile("rb") as stream:
            return connection, json.load(stream)["tool"]

    def cancel(id):
        return {"method": "notifications/cancelled", "params": {"requestId": id}}

    address = str(user / "socket")
    command = [*python_command("hermit.supervisor.tool_server", stdlib_only=True), address]
    with (
        socket.create_server(address, family=socket.AF_UNIX) as supervisor,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as server,
    ):
        send(*(call(name, {}) | {"id": name} for name in ("running", "waiting", "wanted")))
        running, _ = next_call()
        send(cancel("unknown"), {"method": "notifications/cancelled"}, {"id": 9, "method": "ping"})
        assert json.loads(server.stdout.readline())["id"] == 9

        send(cancel("waiting"), cancel("running"))
        wanted, name = next_call()
        assert name == "wanted"
        for connection in (running, wanted):
            with connection:
                connection.sendall(reply(True, "done"))
        server.stdin.close()
        assert [json.loads(line)["id"] for line in server.stdout] == ["wanted"]
