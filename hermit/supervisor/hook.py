"""The hook command that an agent's CLI runs, and the replies that the CLI understands.

The hook runs at every tool call, so it only relays the event to the supervisor, and imports little.
"""

import json
import os
import sys

from hermit.supervisor.client import LONGEST_REQUEST, ask

_RELAYED = ("hook_event_name", "tool_name", "agent_id", "transcript_path", "cwd", "source")
# The fields of a tool's input that name a command or a path. File contents are not relayed.
_INPUTS = ("command", "file_path", "notebook_path", "path", "pattern", "glob")


def main() -> None:
    """Relay the hook event on standard input to the supervisor, and print the reply.

    The arguments are the supervisor's socket and, for Codex, the word `codex`.
    """
    event = json.load(sys.stdin.buffer)
    relayed = {name: event.get(name) for name in _RELAYED}
    relayed["tool_input"] = _input_of(event.get("tool_input"))
    ok, text = ask(sys.argv[1], {"hook": relayed})
    if not ok and event.get("hook_event_name") != "PreToolUse":
        return
    # With no supervisor, no limit is enforced. An agent that was only denied would go on spending.
    reply = json.loads(text) if ok else stop(text)
    if sys.argv[2:] == ["codex"] and "stopReason" in reply:
        _stop_codex(str(reply["stopReason"]), supervised=ok)
    else:
        print(json.dumps(reply))


def _input_of(given: object) -> dict[str, object] | None:
    """Return the fields of a tool's input that the guard needs, or None if they are too long.

    For None, the guard denies the call, and the session goes on.
    """
    kept = (
        {name: given[name] for name in _INPUTS if name in given} if isinstance(given, dict) else {}
    )
    return kept if len(json.dumps(kept)) <= LONGEST_REQUEST // 2 else None


def _stop_codex(reason: str, supervised: bool) -> None:
    """Deny Codex's tool call, and interrupt Codex if there is no supervisor to do so.

    Codex treats a reply that tells it to stop as malformed. Only a signal stops it.
    """
    import signal

    codex = os.getppid()
    # This fails if Codex has gone, and so if the parent could be any other process.
    print(json.dumps(denial(reason)), flush=True)
    if not supervised:
        os.kill(codex, signal.SIGINT)


def context(text: str) -> dict[str, object]:
    """Return a reply that allows a tool call, and shows the model `text` after the result."""
    return _before_tool(additionalContext=text)


def reminder(text: str) -> dict[str, object]:
    """Return a reply that shows the model `text` when its conversation starts again."""
    return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}


def denial(reason: str) -> dict[str, object]:
    """Return a reply that denies a tool call, and tells the model the reason."""
    return _before_tool(permissionDecision="deny", permissionDecisionReason=reason)


def approval(refusal: str | None) -> dict[str, object]:
    """Return the reply to a `PermissionRequest` of Codex's: allow, unless `refusal` is given."""
    decision = {"behavior": "deny", "message": refusal} if refusal else {"behavior": "allow"}
    return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}


def stop(reason: str) -> dict[str, object]:
    """Return a reply that stops the agent. It also denies the call, which would otherwise run."""
    return {"continue": False, "stopReason": reason, **denial(reason)}


def _before_tool(**fields: str) -> dict[str, object]:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}
