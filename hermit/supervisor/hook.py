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
    elif event.get("hook_event_name") != "Stop":
        # Exit 2 denies the call. At a stop it would keep an orphaned agent going instead.
        print(text, file=sys.stderr)
        sys.exit(2)
