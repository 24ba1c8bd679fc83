"""An agent CLI's hook. It runs at every tool call, so it only relays, and imports little."""

import json
import os
import sys

from hermit.supervisor.client import LONGEST_REQUEST, ask

_RELAYED = ("hook_event_name", "tool_name", "agent_id", "transcript_path", "cwd", "source")
# Of a tool's input, what names a command or a place. What a file is to hold stays here.
_INPUTS = ("command", "file_path", "notebook_path", "path", "pattern", "glob")


def main() -> None:
    """Its arguments are the supervisor's socket and, for Codex, the word `codex`."""
    event = json.load(sys.stdin.buffer)
    relayed = {name: event.get(name) for name in _RELAYED}
    relayed["tool_input"] = _input_of(event.get("tool_input"))
    ok, text = ask(sys.argv[1], {"hook": relayed})
    if not ok and event.get("hook_event_name") != "PreToolUse":
        return
    # With no supervisor, nobody enforces its limits. Only denied, it would go on spending.
    reply = json.loads(text) if ok else stop(text)
    if sys.argv[2:] == ["codex"] and "stopReason" in reply:
        _stop_codex(str(reply["stopReason"]), supervised=ok)
    else:
        print(json.dumps(reply))


def _input_of(given: object) -> dict[str, object] | None:
    """None if it is too long for a request. The guard then denies the call, and the run goes on."""
    kept = (
        {name: given[name] for name in _INPUTS if name in given} if isinstance(given, dict) else {}
    )
    return kept if len(json.dumps(kept)) <= LONGEST_REQUEST // 2 else None


def _stop_codex(reason: str, supervised: bool) -> None:
    """Codex takes a reply that tells it to stop for a broken one. Only a signal stops it."""
    import signal

    codex = os.getppid()
    # This fails if Codex has gone, and so if the parent could be any other process.
    print(json.dumps(denial(reason)), flush=True)
    if not supervised:
        os.kill(codex, signal.SIGINT)


def context(text: str) -> dict[str, object]:
    """The model reads this after the tool's result."""
    return _before_tool(additionalContext=text)


def reminder(text: str) -> dict[str, object]:
    """The model reads this as its conversation starts again."""
    return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}


def denial(reason: str) -> dict[str, object]:
    return _before_tool(permissionDecision="deny", permissionDecisionReason=reason)


def approval(refusal: str | None) -> dict[str, object]:
    """Returns the answer to a `PermissionRequest` of Codex's: yes, unless a refusal is given."""
    decision = {"behavior": "deny", "message": refusal} if refusal else {"behavior": "allow"}
    return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}


def stop(reason: str) -> dict[str, object]:
    """Without the denial, the tool would still run."""
    return {"continue": False, "stopReason": reason, **denial(reason)}


def _before_tool(**fields: str) -> dict[str, object]:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}
