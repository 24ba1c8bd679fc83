"""Builds Claude Code's command line, settings and MCP servers for one session."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hermit.agents.cli_folder import CliFolder
from hermit.agents.mcp_servers import for_a_worker
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json, to_json
from hermit.model.sessions.tools import BOARD_SERVER, PERMISSION_TOOL
from hermit.model.settings.profile import Inherited, McpServer, PermissionMode, Profile
from hermit.model.settings.sandbox import PathRules
from hermit.system.programs import python_command

PROGRAM = "claude"
_HOOKS = ("SessionStart", "PreToolUse", "Stop")
_DELEGATING = ("Agent", "Task")
_LONGEST_FOLDER_NAME = 200
_NOT_OF_THE_ACCOUNT = ("projects", "mcpServers", "githubRepoPaths")
_PLUGIN_FOLDERS = {Inherited.SKILLS: "skills", Inherited.SUBAGENTS: "agents"}


def variables(profile: Profile) -> dict[str, str]:
    """Return the default variables for Claude Code. The profile's own `env` overrides them."""
    chosen = (
        {"CLAUDE_CODE_SUBAGENT_MODEL": profile.subagent_model} if profile.subagent_model else {}
    )
    return chosen | {
        # Newer models take no budget, and the CLI then leaves this out of its requests.
        "MAX_THINKING_TOKENS": str(profile.thinking_tokens),
        "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": str(profile.compact_at),
        # The CLI's own background tasks keep it alive, and each wakes the model when it ends, even
        # after `complete`. A command that ends in `&` does neither, so the brief suggests that.
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        # Hermit backs off the profile, so the CLI need not keep a session retrying for minutes.
        "CLAUDE_CODE_MAX_RETRIES": "3",
        # An unattended agent would write to the user's own memory, where git does not see it.
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        # The brief has Hermit's own rules for git. The CLI's advise new branches and pull requests.
        "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
        # The view is for a person at a terminal, and it lists a second general-purpose subagent.
        "CLAUDE_CODE_DISABLE_AGENT_VIEW": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def command_line(
    profile: Profile, model: str, env: Mapping[str, str], folder: Path, socket: Path
) -> list[str]:
    """Return a session's command line, and write the files that it names into `folder`."""
    servers = mcp_servers(profile, env) | {BOARD_SERVER: _board_server(socket)}
    settings = {
        "disableAllHooks": False,
        "hooks": {event: [{"hooks": [_hook(event, socket)]}] for event in _HOOKS},
        "permissions": {"deny": deny_rules(env)},
        "skillOverrides": dict.fromkeys(profile.name_only_skills, "name-only"),
    }
    (folder / "settings.json").write_text(json.dumps(settings), encoding="utf-8")
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}), encoding="utf-8")
    allowed = [*tools(profile), *map(_tools_of, servers)]
    built_in = dict.fromkeys(tool.partition("(")[0] for tool in tools(profile))
    mode = profile.permission_mode
    if mode is PermissionMode.DONT_ASK:
        # The supervisor denies in the CLI's place, which would also deny calls that `tools` allows.
        mode = PermissionMode.DEFAULT
    return [
        *(profile.command or [PROGRAM]),
        *("-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"),
        "--include-hook-events",
        # The project's CLAUDE.md applies. The user's own hooks and allow rules do not.
        *("--setting-sources", "project", "--settings", str(folder / "settings.json")),
        *("--strict-mcp-config", "--mcp-config", str(folder / "mcp.json")),
        *("--permission-mode", mode),
        *("--permission-prompt-tool", f"{_tools_of(BOARD_SERVER)}__{PERMISSION_TOOL}"),
        *("--tools", ",".join(built_in), "--allowedTools", ",".join(allowed)),
        *_plugin(profile, env, folder),
        *([f"--effort={profile.effort}"] if profile.effort else []),
        f"--model={model}",
    ]


def tools(profile: Profile) -> list[str]:
    """Return the profile's `tools`, without those that start subagents unless it may delegate."""
    left_out = () if profile.delegate else _DELEGATING
    return [tool for tool in profile.tools if tool.partition("(")[0] not in left_out]


def confine(folder: Path, rules: PathRules, workspace: str, socket: str) -> None:
    """Turn on the CLI's own sandbox, in the settings that `command_line` has written."""
    path = folder / "settings.json"
    settings = json.loads(path.read_bytes())
    settings["sandbox"] = {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "autoAllowBashIfSandboxed": False,  # `tools` still decides
        "filesystem": {
            "allowWrite": rules.writable,
            "denyWrite": rules.protected,
            "denyRead": rules.hidden,
            "allowRead": [*rules.readable, *rules.writable, workspace],
        },
        "network": {"allowUnixSockets": [socket], "allowLocalBinding": True},
    }
    # Its sandbox holds only commands, and takes the hosts that they may reach from this rule.
    settings["permissions"]["allow"] = ["WebFetch(domain:*)"]
    # A rule has no exceptions, so a hidden folder with something to show gets none.
    shown = [Path(each) for each in (*rules.readable, workspace)]
    closed = [each for each in rules.hidden if not any(p.is_relative_to(each) for p in shown)]
    for tool, paths in (("Edit", rules.protected), ("Read", closed)):
        denied = (f"{tool}(/{each}{inside})" for each in paths for inside in ("", "/**"))
        settings["permissions"]["deny"] += denied
    path.write_text(json.dumps(settings), encoding="utf-8")


def deny_also(folder: Path, rules: Sequence[str]) -> None:
    """Add deny rules to the settings that `command_line` has written."""
    path = folder / "settings.json"
    settings = json.loads(path.read_bytes())
    settings["permissions"]["deny"] += rules
    path.write_text(json.dumps(settings), encoding="utf-8")


def spare_project_skills(folder: Path, directory: Path) -> None:
    """Remove the overrides of skills that the project has, or has settings for, from the settings.

    The CLI applies an override by name, so also to a project's skill that replaces its own.
    """
    path = folder / "settings.json"
    settings = json.loads(path.read_bytes())
    project_folders = [each / ".claude" for each in (directory, *directory.parents)]
    set_by_project = _overridden_skills(directory / ".claude/settings.json")

    def is_the_projects(name: str) -> bool:
        files = (f"skills/{name}", f"commands/{name}.md")
        has_file = any(os.path.lexists(each / file) for each in project_folders for file in files)
        return has_file or name in set_by_project

    overrides = settings["skillOverrides"].items()
    settings["skillOverrides"] = {name: how for name, how in overrides if not is_the_projects(name)}
    path.write_text(json.dumps(settings), encoding="utf-8")


def _overridden_skills(settings: Path) -> set[str]:
    """Return the names in a file's `skillOverrides`. Like the CLI, ignore an unreadable file."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        if settings.is_file():
            return set(json.loads(settings.read_bytes())["skillOverrides"])
    return set()


def own_folder(env: Mapping[str, str]) -> CliFolder:
    """Return a description of the folder that holds Claude Code's login and conversations.

    The account file, `.claude.json`, is in that folder only if `CLAUDE_CONFIG_DIR` is set.
    """
    files = {"settings.json": "{}\n", "settings.local.json": "{}\n", "CLAUDE.md": ""}
    account = {".claude.json": "{}\n"} if env.get("CLAUDE_CONFIG_DIR") else {}
    return CliFolder(
        path=_user_folder(env),
        variable="CLAUDE_CONFIG_DIR",
        login=".credentials.json",
        transcripts="projects",
        state=(
            *(".credentials.json*", "*.lock", "*.lock.*", "*.tmp.*", "projects"),
            *("statsig", "telemetry", "rm-guard"),
        ),
        needed=("CLAUDE.md", "rules", "skills", "agents", *account),
        throwaway=(
            *("shell-snapshots", "session-env", "sessions", "backups", "file-history"),
            *("todos", "tasks", "plans", "debug"),
        ),
        own_transcripts=_transcripts_of,
        folders=("agents", "commands", "hooks", "output-styles", "plugins", "rules", "skills"),
        files=files | account,
    )


def _transcripts_of(directory: str) -> list[str]:
    """Return the folder in which the CLI keeps a directory's conversations.

    A long name gets a hash that only the CLI can work out, so then every conversation is shown.
    """
    name = re.sub(r"[^A-Za-z0-9]", "-", os.path.realpath(directory))
    return [name if len(name) <= _LONGEST_FOLDER_NAME and directory.isascii() else ""]


def account_rules(env: Mapping[str, str], folder: Path) -> PathRules:
    """Return path rules that show `.claude.json` without its projects and MCP servers.

    The CLI keeps its account there, and the key of a Console login. The copy goes in `folder`.
    """
    path = Path(env.get("CLAUDE_CONFIG_DIR") or env.get("HOME", "/")) / ".claude.json"
    try:
        account = {k: v for k, v in _user_json(path).items() if k not in _NOT_OF_THE_ACCOUNT}
    except Refusal:
        account = {}
    (copy := folder / "account.json").touch(mode=0o600)
    copy.write_text(json.dumps(account), encoding="utf-8")
    return PathRules(readable=(str(path),), replaced={str(path): str(copy)})


def _tools_of(server: str) -> str:
    """Return the rule that allows an MCP server's tools. The CLI writes odd characters as `_`."""
    return "mcp__" + re.sub(r"[^A-Za-z0-9_-]", "_", server)


def _hook(event: str, socket: Path) -> Json:
    """Return the config for one hook, as a program with arguments.

    A project's settings can make the CLI skip a hook that is a shell command.
    """
    program, *arguments = python_command("hermit.supervisor.hook", stdlib_only=True)
    hook = {"type": "command", "command": program, "args": [*arguments, str(socket)], "timeout": 30}
    return hook | {"onFailure": "block"} if event == "PreToolUse" else hook


def _board_server(socket: Path) -> Json:
    program, *arguments = python_command("hermit.supervisor.tool_server", stdlib_only=True)
    return {"command": program, "args": [*arguments, str(socket)], "alwaysLoad": True}


def _user_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME", "/")) / ".claude")


def _user_json(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise Refusal(f"{path} cannot be read ({error}); mend it") from None


def user_settings(env: Mapping[str, str]) -> tuple[Path, Json]:
    """Return the path and the content of the user's own settings for Claude Code."""
    path = _user_folder(env) / "settings.json"
    return path, _user_json(path)


def deny_rules(env: Mapping[str, str]) -> list[str]:
    """Return the deny rules from the user's own settings for Claude Code.

    Their types are checked, since one wrong type in the settings would make the CLI drop every
    hook.
    """
    path, settings = user_settings(env)
    permissions = settings.get("permissions", {})
    rules = permissions.get("deny", []) if isinstance(permissions, dict) else None
    if not isinstance(rules, list) or not all(isinstance(rule, str) for rule in rules):
        raise Refusal(f"permissions.deny in {path} must be a list of text; mend it")
    return [_anchored(rule, path.parent) for rule in rules]


def _anchored(rule: str, folder: Path) -> str:
    """Return a permission rule with its path made absolute, for use in another settings file.

    For the CLI, a path with one leading slash starts at its settings file, and with two is
    absolute.
    """
    relative = re.fullmatch(r"(Read|Edit|Write|Glob|Grep)\((/(?!/).*)\)", rule)
    return f"{relative[1]}(/{folder.absolute()}{relative[2]})" if relative else rule


def mcp_servers(profile: Profile, env: Mapping[str, str]) -> Json:
    """Return the profile's MCP servers and those that it inherits, in Claude Code's format."""
    servers: Json = {}
    if Inherited.MCP_SERVERS in profile.inherit:
        folder = Path(env.get("CLAUDE_CONFIG_DIR") or env.get("HOME", "/"))
        path = folder / ".claude.json"
        servers = _user_json(path).get("mcpServers") or {}
        if not isinstance(servers, dict):
            raise Refusal(f"mcpServers in {path} must be an object; mend it")
    servers = for_a_worker(servers, profile)
    return servers | {name: _server(server) for name, server in profile.mcp_servers.items()}


def _server(server: McpServer) -> Json:
    return {"type": "http" if server.url else "stdio"} | to_json(server)


def inherited_folders(profile: Profile, env: Mapping[str, str]) -> list[Path]:
    """Return the user's folders of skills and subagents that the profile inherits."""
    names = (name for kind, name in _PLUGIN_FOLDERS.items() if kind in profile.inherit)
    return [folder for name in names if (folder := _user_folder(env) / name).is_dir()]


def _plugin(profile: Profile, env: Mapping[str, str], folder: Path) -> list[str]:
    """Make a plugin of the user's skills and subagents, and return the arguments that load it.

    A plugin brings these in without the rest of the user's settings.
    """
    sources = inherited_folders(profile, env)
    if not sources:
        return []
    plugin = folder / "user"
    plugin.mkdir()
    for source in sources:
        (plugin / source.name).symlink_to(source)
    return ["--plugin-dir", str(plugin)]
