"""Times the hook's whole process against a real supervisor."""

import json
import os
import statistics
import subprocess
import sys
import time

from hermit.supervisor.client import ask
from hermit.system.programs import python_command
from tests.support.rig import CHECKOUT, TempHome

CALLS = 100
COMMANDS = {
    "allowed": "cd src && grep -rn 'a b' . | head -20 > /tmp/found; rm -rf build/* && git status",
    "denied": "ls && sudo ls",
}


def milliseconds(event):
    hook = [
        *python_command("hermit.supervisor.hook", stdlib_only=True),
        os.environ["HERMIT_SOCKET"],
    ]
    began = time.perf_counter()
    subprocess.run(hook, input=json.dumps(event).encode(), capture_output=True, check=True)
    return (time.perf_counter() - began) * 1000


def as_the_agent():
    """Ask the guard about the commands as an agent's CLI would, and run none of them."""
    milliseconds({"hook_event_name": "SessionStart"})
    lines = []
    for name, command in COMMANDS.items():
        event = {"hook_event_name": "PreToolUse", "tool_name": "Bash"}
        first, *rest = (
            milliseconds(event | {"tool_input": {"command": command}}) for _ in range(CALLS + 1)
        )
        median, high = statistics.median(rest), statistics.quantiles(rest, n=20)[-1]
        lines.append(f"{name}: first {first:.0f} ms, median {median:.0f}, 95% under {high:.0f}")
    call = {"tool": "complete", "arguments": {"summary": "\n".join(lines)}, "mcp": True}
    ask(os.environ["HERMIT_SOCKET"], call)


def measure(user, sizes):
    with TempHome.hatch(user / "home") as home:
        command = [sys.executable, "-m", "tools.bench.guard"]
        home.profile("bot", kind="claude", command=command, env={"PYTHONPATH": str(CHECKOUT)})
        home.card("x", assignee="bot")
        home.until_idle()
        print(f"\nThe guard's hook\n{home.json('card.runs', 'x')[0]['summary']}")


if __name__ == "__main__":
    as_the_agent()
