"""Decides which of Claude Code's permission prompts reach the operator.

The CLI prompts for some calls whatever its list of allowed tools says, such as an edit under
`.vscode/` or an `rm` with a variable, and it does not say why it prompts. Its deny rules and
Hermit's guard have passed every call that comes here.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from hermit.model.sessions.launch import Launch
from hermit.model.sessions.permission_prompts import ToolCall
from hermit.model.settings.profile import PermissionMode
from hermit.model.text import one_line

_PROJECT_SETTINGS = ".claude/settings.json"
_MANAGED_SETTINGS = Path("/etc/claude-code/managed-settings.json")
# The tools whose rules the CLI also applies to another tool's calls.
_ALSO_RULED_BY = {"Bash": ("Read", "Edit"), "Glob": ("Read",), "Grep": ("Read",)}
_FILE_CONTENTS = ("content", "old_string", "new_string", "new_source")


class PermissionGate:
    """Decides, for one session, which tool calls may go ahead without asking the operator."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._hooks_asking: defaultdict[str, list[str]] = defaultdict(list)

    def hook_asks(self, tool: str, reason: str) -> None:
        """Record that one of the project's own agent hooks wants the operator to confirm a call.

        The CLI then requests permission for that tool, and `reason` is shown with the question.
        """
        self._hooks_asking[tool].append(reason)

    def reason_to_ask(self, call: ToolCall, directory: str, *, is_confined: bool) -> str | None:
        """Return why the operator must be asked about a call, or None if it may go ahead."""
        launch, of_hooks = self._launch, self._hooks_asking[call.tool]
        of_hook = of_hooks.pop(0) if of_hooks else None
        if call.digest in launch.permitted or call.family in launch.permitted_tools:
            return None
        if of_hook is not None:
            said = one_line(of_hook, 200).rstrip(".")
            return "a hook of the project's asks for that" + (f": {said}" if said else "")
        for settings in (Path(directory, _PROJECT_SETTINGS), _MANAGED_SETTINGS):
            for rule in _ask_rules(settings):
                if _may_apply(rule, call):
                    return f"Claude Code's settings have `{one_line(rule, 200)}` under `ask`"
        if not self._allows_all_of(call.tool):
            return self._not_in_tools(call)
        if not is_confined:
            return "Claude Code wants such a call confirmed, and this agent has no sandbox"
        if _edits_the_clis_settings(call) and not self._allows_all_of("Bash"):
            return "a change under `.claude/` could allow more than the profile's `tools` do"
        return None

    def _allows_all_of(self, tool: str) -> bool:
        """Return whether the profile allows every call of a tool. The CLI checks narrow rules."""
        allows_everything = self._launch.permission_mode is PermissionMode.BYPASS_PERMISSIONS
        return allows_everything or not {tool, f"{tool}(*)"}.isdisjoint(self._launch.tools)

    def _not_in_tools(self, call: ToolCall) -> str:
        if rules := [
            f"`{rule}`" for rule in self._launch.tools if rule.startswith(f"{call.tool}(")
        ]:
            return f"the profile's `tools` allow only {one_line(', '.join(rules), 300)}"
        return f"the profile's `tools` do not name `{call.tool}`"


def _edits_the_clis_settings(call: ToolCall) -> bool:
    return call.family == "Edit" and ".claude" in Path(str(call.given.get("file_path"))).parts


def _ask_rules(settings: Path) -> Iterator[str]:
    """Yield a settings file's `permissions.ask`. Like the CLI, ignore an unreadable file."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        if settings.is_file():
            yield from map(str, json.loads(settings.read_bytes())["permissions"]["ask"])


def _may_apply(rule: str, call: ToolCall) -> bool:
    """Return whether a rule such as `Bash(git push *)` may be why the CLI prompts for a call.

    It errs towards yes: the rule's fixed parts need only occur in the call, in their order.
    """
    tool, _, pattern = rule.removesuffix(")").partition("(")
    is_own = any(fnmatchcase(call.tool, tool + end) for end in ("", "__*")) or tool == call.family
    if not (is_own or (pattern and tool in _ALSO_RULED_BY.get(call.tool, ()))):
        return False
    values = (str(value) for name, value in call.effect.items() if name not in _FILE_CONTENTS)
    text = " ".join(" ".join(values).split())
    pattern = re.sub(r"^(domain:|~?/+|\./)", "", pattern)
    for part in re.split(r"\*\*/|:\*$|[*?]|\[.*?\]|\{.*?\}", pattern):
        if fixed := part.strip():
            _, found, text = text.partition(fixed)
            if not found:
                return False
    return True
