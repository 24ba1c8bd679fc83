"""An agent CLI's hook. It runs at every tool call, so it only relays, and imports little."""

import json
import sys

from hermit.supervisor.client import ask

_RELAYED = ("hook_event_name", "tool_name", "agent_id")


def main() -> None:
    event = json.load(sys.stdin.buffer)
    ok, text = ask(sys.argv[1], {"hook": {name: event.get(name) for name in _RELAYED}})
    if ok:
        print(text)
    elif event.get("hook_event_name") == "PreToolUse":
        # Nobody enforces its limits now. Only denied, it would keep trying, and spending.
        print(json.dumps(stop(text)))


def context(text: str) -> dict[str, object]:
    """The model reads this after the tool's result."""
    return _before_tool(additionalContext=text)


def denial(reason: str) -> dict[str, object]:
    return _before_tool(permissionDecision="deny", permissionDecisionReason=reason)


def stop(reason: str) -> dict[str, object]:
    """Without the denial, the tool would still run."""
    return {"continue": False, "stopReason": reason, **denial(reason)}


def _before_tool(**fields: str) -> dict[str, object]:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}
