"""Completes a session's launch on a node: its command line, environment, guard and sandbox."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

from hermit.agents.base import adapter_if_agent
from hermit.cluster.node.folders import Folders
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import from_json, to_json
from hermit.model.sessions.guard_orders import GuardOrders
from hermit.model.sessions.launch import Launch
from hermit.model.settings.sandbox import PathRules
from hermit.workers import environment, skills
from hermit.workers.invocation import check_program, invocation_of
from hermit.workers.parent_files import link_folders
from hermit.workers.sandbox.sandbox_orders import HomePaths, sandboxed

# The variables in which Ray tells a worker its share of the node.
_SHARE = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "OMP_NUM_THREADS")
_IN_THE_BRIEF = """
# This machine

You run on another machine than the board. Only your directory goes back there, with the commits on
its branch. Of the `hermit` commands, only `hermit worker.NAME` work here.
"""


def launch_here(launch: Launch, folders: Folders, directory: str) -> Launch:
    """Return the launch with this node's paths, command line, environment and sandbox.

    The brief's file holds only the node's own section so far. Raises `Refusal` if this node cannot
    run the worker.
    """
    assert launch.remote
    if sys.platform != "linux":
        raise Refusal("only on Linux can a worker's processes all be found; use Linux nodes")
    orders, profile, folder = launch.remote, launch.remote.profile, folders.run.folder
    brief, socket = folder / "brief.md", environment.socket_path(folders.outside, folders.run.id)
    brief.write_text(_IN_THE_BRIEF, encoding="utf-8")
    env = {name: os.environ[name] for name in _SHARE if name in os.environ}
    env |= environment.profile_environment(profile, {})
    try:
        check_program(launch.session.profile, profile, env["PATH"])
    except Refusal as refusal:
        raise Refusal(str(refusal).replace("the watcher's PATH", "its PATH")) from None
    environment.put_hermit_in(folders.outside / "bin")
    env["PATH"] = f"{folders.outside / 'bin'}{os.pathsep}{env['PATH']}"
    env |= environment.session_variables(launch.session, folders.home, socket, brief)
    env |= link_folders(folder, folders.home, launch.parents)
    command, env = invocation_of(profile, orders.run, launch.session.model, env, folder)
    if adapter := adapter_if_agent(profile.agent_name):
        if orders.skills and adapter.loads_skills:
            command += adapter.skills_arguments(_skills_plugin(folders))
        deny_rules = [*orders.deny, *(_rule_here(rule, folders) for rule in orders.deny)]
        command += adapter.prepare_node(folder, directory, deny_rules)
    launch = replace(
        launch,
        session=replace(launch.session, remarks=()),
        command=tuple(command),
        env=env,
        workspace=directory,
        brief=str(brief),
        socket=str(socket),
        guard=launch.guard and _guard_here(launch.guard, folders),
    )
    # With Ray's token, a worker could have the cluster run anything outside the sandbox.
    token = tuple(filter(None, [os.environ.get("RAY_AUTH_TOKEN_PATH")]))
    path_rules = orders.walls + PathRules(
        hidden=token, readable=(str(folders.home), str(folders.skills))
    )
    # The node's repository is a copy, from which only the card's own branch goes back.
    path_rules += PathRules(writable=() if orders.is_scratch else (str(folders.work / ".git"),))
    of_home = HomePaths(folders.outside, Path(orders.home), orders.project, lambda _: path_rules)
    launch = sandboxed(launch, of_home, profile, orders.sandbox)
    sandbox = launch.sandbox and replace(launch.sandbox, in_checkout=not orders.is_scratch)
    return replace(launch, workspace=str(folders.work), sandbox=sandbox)


def _skills_plugin(folders: Folders) -> Path:
    """Make a plugin's folder that links to the session's skills, which have yet to arrive."""
    plugin = folders.run.folder / skills.PLUGIN
    plugin.mkdir()
    (plugin / "skills").symlink_to(folders.skills)
    return plugin


def _rule_here(rule: str, folders: Folders) -> str:
    """Return a deny rule with this node's paths. In a rule, an absolute path starts `//`."""
    tool, slash, path = rule.partition("(/")
    return tool + slash + folders.translated(path)


def _guard_here(orders: GuardOrders, folders: Folders) -> GuardOrders:
    """Return the guard's orders with this node's paths added.

    The home's own paths are still guarded, since a node may be the home's machine.
    """
    text = json.dumps(to_json(orders), ensure_ascii=False)
    here = from_json(GuardOrders, json.loads(folders.translated(text)))
    return replace(
        orders,
        workspace=str(folders.work),
        rules=(*orders.rules, *(rule for rule in here.rules if rule not in orders.rules)),
        records=(*orders.records, *here.records),
        valued=(*orders.valued, str(folders.outside)),
    )
