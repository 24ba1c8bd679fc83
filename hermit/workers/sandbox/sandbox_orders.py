"""Builds a session's sandbox orders: the paths and hosts that it may reach, and its environment."""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import hermit
from hermit.agents.base import adapter_for, adapter_if_agent, all_adapters
from hermit.agents.cli_folder import CliFolder
from hermit.agents.mcp_servers import expanded
from hermit.model.errors import Refusal
from hermit.model.home_names import NESTED_NAMES
from hermit.model.rules.proxies import proxy_settings
from hermit.model.sessions.launch import Launch
from hermit.model.settings.agents import KNOWN_AGENTS, AgentName
from hermit.model.settings.profile import Profile
from hermit.model.settings.projects import Project
from hermit.model.settings.sandbox import (
    LANDLOCK,
    NetworkMode,
    NetworkOrders,
    PathRules,
    SandboxMode,
    SandboxOrders,
)
from hermit.store.layout import SECRETS
from hermit.store.local import known_homes
from hermit.store.scan.home_state import HomeState
from hermit.supervisor.sandbox import bubblewrap, git_rules
from hermit.supervisor.sandbox.mounts import TEMP, real
from hermit.supervisor.sandbox.opening import require_fixed
from hermit.system.git_calls import GitFailed
from hermit.workers import skills
from hermit.workers.invocation import MissingAgent
from hermit.workers.sandbox import git_logins, known_hosts, package_tools, user_paths
from hermit.workers.sandbox.project_rules import (
    rules_for_directory,
    rules_for_repositories,
    rules_for_worktree,
)
from hermit.workers.sandbox.toolchains import may_follow, rules_for_scripts, toolchains
from hermit.workers.workspaces import SCRATCH_FOLDERS

# The keys for signing are hidden, and nothing may repack shared objects in the background.
_GIT = {"commit.gpgsign": "false", "gc.auto": "0", "maintenance.auto": "false"}
_IN_THE_BRIEF = """
# The sandbox

You can write in your directory and in /tmp, which is your own. The system and your tools are
read-only, and the user's other files are hidden, so they seem not to exist. {network}
Package managers have caches of their own. If the work needs more, do not look for a way round:
{then}.
"""
_ON_A_CARD = "block, with the paths or hosts in `access`"
_IN_A_CHAT = "say in your answer what you cannot reach, or create a card for that work"
_GIT_IN_A_WORKTREE = """\
You can commit, stash, fetch and make branches, but git's refs, config and hooks are a private copy:
only your own branch and the commit that you end on become the card's work.
"""
_GIT_IN_A_DIRECTORY = """\
Git's data is read-only here. Leave your changes uncommitted, or if the card calls for a commit, ask
for `write {}`.
"""
_FIXED_VENV = """\
You can use {venv}, but not install into it, since Hermit runs programs from there. For more
packages, make another virtual environment in $TMPDIR, and name them in your summary.
"""
_NETWORKS = {
    NetworkMode.LISTED: "You have your own localhost, and reach little but package registries.",
    NetworkMode.PUBLIC: "You have your own localhost, and reach the public web through a proxy.",
    NetworkMode.OPEN: "The network is open.",
}
# These name a place without asking for it to be shown.
_NOT_TO_SHOW = re.compile(r"HOME|PATH|TMPDIR|PWD|XDG_.*|HERMIT_.*")
_INSTRUCTIONS = ("CLAUDE.md", "AGENTS.md")  # an agent reads those above its workspace too
_OF_A_HOME = ("board", "state", ".git/hermit")
MACOS_LIMIT = "on macOS only an agent's own commands are confined, by its CLI"


class HomePaths(NamedTuple):
    """The paths of a home that a sandbox needs to know, on the machine where the worker runs."""

    outside: Path  # the home's state directory
    root: Path
    project: str | None  # of the session
    rules: Callable[[Sequence[str]], PathRules]  # the home's rules, given the writable paths


def home_paths(state: HomeState, project: Project | None) -> HomePaths:
    """Return the paths that the sandbox of a session in this project needs to know."""
    home, path = state.home, project.path if project else None
    return HomePaths(home.outside, home.root, path, partial(_home_rules, state))


def sandboxed(launch: Launch, of_home: HomePaths, profile: Profile, mode: SandboxMode) -> Launch:
    """Return the launch with sandbox orders added. `profile` comes from `profile_for_card`.

    Raises `Refusal` if the profile needs a sandbox, and there is none.
    """
    if mode is SandboxMode.OFF:
        return launch
    try:
        program = sandbox_program(profile)
    except Refusal as refusal:
        if needs_sandbox(profile, mode):
            raise MissingAgent(f"it needs a sandbox, but {refusal}") from None
        return _with_remark(launch, f"it ran without a sandbox, since {refusal}")
    own = Path(launch.brief).parent
    rules = PathRules(readable=(str(own), launch.socket))
    rules += base_rules(of_home, profile, launch.agent_name, launch.env, launch.workspace)
    if program is None:
        return _with_remark(_confined_by_its_cli(launch, rules), MACOS_LIMIT)
    is_scratch = Path(launch.workspace).parent == of_home.outside / SCRATCH_FOLDERS
    checkout = None
    if not (is_scratch or launch.remote):
        with suppress(GitFailed):
            if launch.worktree:
                rules += rules_for_worktree(Path(launch.worktree.project))
            elif top := _checkout_around(launch):
                rules += rules_for_directory(top, opened_by(of_home, profile, launch.env))
                checkout = str(top) if str(top) in rules.hidden else None
    caches = _caches_for(launch, of_home.project, is_scratch=is_scratch)
    orders, env = orders_for(
        of_home,
        program,
        rules,
        profile,
        launch.agent_name,
        launch.env,
        own,
        launch.workspace,
        caches,
    )
    orders = replace(orders, in_checkout=not is_scratch, checkout=checkout)
    folder = _cli_folder(launch.agent_name, env)
    if folder and (conversation := launch.session.conversation):
        orders = replace(orders, resumed=folder.globs_for(conversation))
    with open(launch.brief, "a", encoding="utf-8") as brief:
        network = _NETWORKS[profile.network or NetworkMode.LISTED]
        then = _IN_A_CHAT if launch.reply else _ON_A_CARD
        brief.write(_IN_THE_BRIEF.format(network=network, then=then))
        if launch.worktree:
            brief.write(_GIT_IN_A_WORKTREE)
        elif not (is_scratch or launch.remote):
            closed = git_rules.of_checkout(Path(launch.workspace).resolve(), orders.writable)
            brief.writelines(map(_GIT_IN_A_DIRECTORY.format, closed.read_only))
        brief.writelines(_FIXED_VENV.format(venv=venv) for venv in _fixed_venvs(launch.workspace))
        if program == LANDLOCK:
            brief.write("Here /tmp is closed, and hidden files are denied: use $TMPDIR instead.\n")
    return replace(launch, env=env, sandbox=orders)


def _cli_folder(agent: AgentName | None, env: Mapping[str, str]) -> CliFolder | None:
    return adapter_for(agent).own_folder(env) if agent else None


def _fixed_venvs(workspace: str) -> list[Path]:
    """Return the virtual environments in the workspace that the watcher runs programs from."""
    folders = real((sys.prefix, *map(os.path.dirname, filter(os.path.isabs, os.get_exec_path()))))
    inside = (each for each in folders if each.is_relative_to(Path(workspace).resolve()))
    return sorted({each for each in inside if (each / "pyvenv.cfg").exists()})


def _checkout_around(launch: Launch) -> Path | None:
    """Return the checkout that a directory workspace is a part of, and not the whole of."""
    directory = Path(launch.workspace).resolve()
    top = git_rules.checkout_around(directory)
    return None if top == directory or top in user_paths.shared_folders(launch.env) else top


def _caches_for(launch: Launch, project: str | None, *, is_scratch: bool) -> str:
    """Return the name of a session's caches. Only cards that work on the same files share them."""
    if is_scratch or (launch.remote and launch.remote.is_scratch):
        return "scratch"
    if launch.worktree or launch.remote:
        return _project_caches(project)
    return f"directory-{_short_hash(str(Path(launch.workspace).resolve()))}"


def _project_caches(project: str | None) -> str:
    return f"project-{_short_hash(project or '')}"


def _short_hash(path: str) -> str:
    return sha256(os.fsencode(path)).hexdigest()[:12]


def opened_by(of_home: HomePaths, profile: Profile, env: Mapping[str, str]) -> tuple[str, ...]:
    """Return the paths that a profile makes writable or readable."""
    return _absolute_paths(of_home, env, (*profile.writable, *profile.readable))


def needs_sandbox(profile: Profile, mode: SandboxMode) -> bool:
    """Return whether a worker must not start where it cannot be confined."""
    return mode is SandboxMode.ON or (mode is SandboxMode.AUTO and profile.kind.is_agent)


def sandbox_program(profile: Profile) -> str | None:
    """Return bubblewrap's path, else Landlock's name, or None where the CLI confines itself.

    Raises `Refusal` if nothing can confine the profile's workers.
    """
    if sys.platform != "darwin":
        try:
            return bubblewrap.find_working()
        except Refusal as refusal:
            cause, _, fix = str(refusal).rpartition("; ")
        from hermit.supervisor.sandbox.landlock import landlock

        try:
            return landlock.find_working()
        except Refusal as refusal:
            raise Refusal(f"{cause}, and {refusal}; {fix}, or set `sandbox: off`") from None
    if not profile.kind.is_agent:
        raise Refusal(f"{MACOS_LIMIT}; set `sandbox: off` in this profile")
    return None


def _with_remark(launch: Launch, remark: str) -> Launch:
    remarks = (*launch.session.remarks, remark)
    return replace(launch, session=replace(launch.session, remarks=remarks))


def _confined_by_its_cli(launch: Launch, rules: PathRules) -> Launch:
    adapter = adapter_if_agent(launch.agent_name)
    try:
        return adapter.confined_by_itself(launch, rules) if adapter else launch
    except Refusal as refusal:
        raise MissingAgent(str(refusal)) from None


def base_rules(
    of_home: HomePaths,
    profile: Profile,
    runs: AgentName | None,
    env: Mapping[str, str],
    workspace: str,
) -> PathRules:
    """Return the basic path rules for a worker, which cover the user's files, the home and Hermit.

    `runs` is the agent that is started, if any. A landing starts none, whatever its profile.
    """
    writable = _absolute_paths(of_home, env, profile.writable)
    readable = _absolute_paths(of_home, env, profile.readable)
    for path in writable:
        if not os.path.exists(path):
            raise Refusal(f"`writable` names {path}, which is not there; make it, or remove that")
    require_fixed("writable", writable, (workspace, *writable))
    require_fixed("readable", readable, (workspace, *writable))
    # The workspace is shown anyway, and the worker could put a link in the place of these.
    readable = tuple(path for path in readable if not _is_in(path, Path(workspace).resolve()))
    users = user_paths.user_rules(env)
    for agent in KNOWN_AGENTS:
        adapter = adapter_for(agent)
        if agent is not runs:
            users += PathRules(hidden=tuple(map(str, adapter.login_files(env))))
        if not (agent is runs and adapter.own_folder(env)):
            users += PathRules(protected=(str(adapter.user_folder(env)),))
    granted = real(writable + readable)
    hidden = (path for path in users.hidden if Path(os.path.realpath(path)) not in granted)
    rules = replace(users, hidden=tuple(hidden)) + PathRules(writable=writable, readable=readable)
    rules += rules_for_repositories(real(writable))
    # Git ignores it, so a hook that was put there would not show in a diff.
    rules += PathRules(protected=(f"{workspace}/.claude/settings.local.json",))
    if runs and sys.platform != "darwin":
        if folder := _cli_folder(runs, env):
            rules += folder.path_rules(workspace)
        above = (each / name for each in Path(workspace).parents for name in _INSTRUCTIONS)
        rules += PathRules(readable=tuple(str(file) for file in above if file.is_file()))
    return rules + of_home.rules((workspace, *writable)) + _hermit_rules(of_home.outside, workspace)


def _absolute_paths(
    of_home: HomePaths, env: Mapping[str, str], typed: Sequence[str]
) -> tuple[str, ...]:
    """Return a setting's paths as absolute ones. A relative one starts at the project or home."""
    start, user = of_home.project or of_home.root, user_paths.user_folder(env)
    paths = (f"{user}{each[1:]}" if each.partition("/")[0] == "~" else each for each in typed)
    return tuple(os.path.normpath(os.path.join(start, path)) for path in paths)


def _home_rules(state: HomeState, writable: Sequence[str]) -> PathRules:
    """Return path rules that keep the home's records read-only, and hide its secrets."""
    home, projects = state.home, [each.path for each in state.board.projects.values()]
    protected = [home.root / name for name in ("board", "state", "schemas", "tasks.py")]
    protected += [home.git.directory / "hermit", home.git.common / "config"]
    protected.append(home.git.common / "hooks")
    shares_repository = home.git.prefix or any(_is_in(each, home.root) for each in projects)
    if not shares_repository:
        protected += [home.root / ".git", home.git.common]
        if not any(_is_in(path, home.root) for path in writable):
            protected.append(home.root)
    with suppress(OSError):
        if (
            home.root.name in NESTED_NAMES
            and b"hermit.tasks" in (home.root.parent / "tasks.py").read_bytes()
        ):
            protected.append(home.root.parent / "tasks.py")
    # A mount on the file itself would be gone once an editor had saved it, or made it.
    secrets = home.root / SECRETS
    others = (each for each in secrets.parent.iterdir() if secrets.name not in each.name)
    # Of a home that is also a project, or lies in one, only its own parts are shown.
    parts = [home.root / name for name in ("board", "schemas", "tasks.py", ".git")]
    # A skill may be a link to one that is kept elsewhere.
    linked = (each.file for each in skills.skills_of(state))
    files = [file for file in linked if file.resolve().name == file.name]
    parts += (*files, *(file.parent for file in files))
    # A read would try to clear away the replaced files that are kept for a while.
    hidden = [secrets.parent, secrets, home.private / "kept", home.private / "channels"]
    elsewhere = [root for root in known_homes.known_roots() if root != home.root]
    return PathRules(
        protected=tuple(map(str, protected)),
        private=(str(home.root), *projects),
        hidden=tuple(
            map(str, (*hidden, *(root / part for root in elsewhere for part in _OF_A_HOME)))
        ),
        readable=tuple(map(str, (*others, *parts, home.git.common, home.git.directory))),
    )


def _is_in(path: str, folder: Path) -> bool:
    return Path(path).resolve().is_relative_to(folder)


def _hermit_rules(outside: Path, workspace: str) -> PathRules:
    """Return path rules that protect Hermit's code, and hide all sessions' folders and sockets.

    That includes the sessions of other homes.
    """
    code = [os.path.dirname(hermit.__file__)]
    if sys.prefix != sys.base_prefix:
        code.append(sys.prefix)
    # The watcher looks there for git and for bubblewrap.
    programs = real(filter(os.path.isabs, os.get_exec_path()))
    code += [str(folder) for folder in programs if not _is_in(workspace, folder)]
    return PathRules(
        protected=tuple(code),
        hidden=(str(outside.parent), f"/tmp/hermit-{os.getuid()}"),
        readable=(str(outside / "bin"),),
    )


def orders_for(
    of_home: HomePaths,
    program: str,
    rules: PathRules,
    profile: Profile,
    runs: AgentName | None,
    env: Mapping[str, str],
    folder: Path,
    workspace: str,
    caches_name: str | None = None,
) -> tuple[SandboxOrders, dict[str, str]]:
    """Return the sandbox's orders and the worker's environment. `folder` is the session's own.

    Without `caches_name`, it gets the caches of its project's worktrees.
    """
    caches = of_home.outside / "caches" / (caches_name or _project_caches(of_home.project))
    private = folder / "sandbox"
    inside = {**env, "PATH": user_paths.reachable(env["PATH"])}
    granted = opened_by(of_home, profile, env)
    for_tools, of_tools = package_tools.prepare(caches, private, inside, rules, granted)
    # A worker changes the project by landing its work.
    places = (
        workspace,
        of_home.project or workspace,
        *_absolute_paths(of_home, env, profile.writable),
    )
    rules += _program_rules(profile, runs, inside, rules.private, real(places))
    if runs:
        rules += adapter_for(runs).path_rules(env, private)
    inside |= for_tools
    rules += of_tools + git_logins.rules_without_logins(env, rules, workspace, private, granted)
    inside["TMPDIR"] = str(TEMP)
    inside["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"  # a checkout is shown in several mounts
    place = int(env["GIT_CONFIG_COUNT"]) if env.get("GIT_CONFIG_COUNT", "").isdecimal() else 0
    for number, (name, value) in enumerate(_GIT.items(), place):
        inside |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    inside["GIT_CONFIG_COUNT"] = str(place + len(_GIT))

    orders = SandboxOrders(
        writable=rules.writable,
        protected=rules.protected,
        private=rules.private,
        hidden=rules.hidden,
        readable=rules.readable,
        throwaway=(*rules.throwaway, "/var/tmp"),
        replaced=rules.replaced,
        program=program,
        folder=str(private),
        opened=_absolute_paths(of_home, env, profile.writable),
        network=_network_orders(profile, runs, env),
        cli=cli_folder.place() if (cli_folder := _cli_folder(runs, env)) else None,
    )
    return orders, inside


def _program_rules(
    profile: Profile,
    runs: AgentName | None,
    env: Mapping[str, str],
    private: Sequence[str],
    changeable: Sequence[Path],
) -> PathRules:
    """Return path rules that show a worker's programs, and the files that its settings name."""
    commands, variables = [list(profile.command)], list(env.items())
    if adapter := adapter_if_agent(runs):
        for server in adapter.mcp_servers(profile, env).values():
            words = map(str, (server.get("command"), *server.get("args", ()), server.get("cwd")))
            paths = (expanded(word, env).rpartition("=")[2] for word in words)
            commands.append([os.path.join(server.get("cwd", ""), word) for word in paths])
            variables += (server.get("env") or {}).items()
    of_clis = {name for each in all_adapters() for name in each.folder_variables(env)}
    variables = [(name, value) for name, value in variables if name not in of_clis]
    values = (str(value) for name, value in variables if not _NOT_TO_SHOW.fullmatch(name))
    named = [*(part for value in values for part in value.split(":")), *chain(*commands)]
    named += map(str, adapter.linked_paths(profile, env) if adapter else ())
    shared = user_paths.shared_folders(env)
    rules = PathRules(readable=tuple(sorted(toolchains(env, named, shared, changeable))))
    commands = [[word for word in each if may_follow(word, changeable)] for each in commands]
    return rules + rules_for_scripts(commands, [*shared, *real(private)])


def _network_orders(
    profile: Profile, runs: AgentName | None, env: Mapping[str, str]
) -> NetworkOrders | None:
    """Return the hosts and proxies for a session's network, or None if the network is open."""
    if profile.network is NetworkMode.OPEN:
        return None
    # Hermit's proxy logs in to the user's, so that login stays outside the sandbox.
    variables = {
        name.lower(): value
        for name, value in (*sorted(os.environ.items()), *sorted(profile.env.items()))
    }
    passed = {name.lower(): env[name] for name in profile.pass_env if name in env}
    return NetworkOrders(
        mode=profile.network or NetworkMode.LISTED,
        hosts=tuple(sorted({*profile.hosts, *known_hosts.hosts_for(profile, runs, env)})),
        unreported=known_hosts.TELEMETRY,
        proxies=proxy_settings(variables | passed),
    )
