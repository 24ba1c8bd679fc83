"""How each kind of worker is started."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from hermit.agents.claude import command_line
from hermit.agents.codex import command_line as codex
from hermit.model.errors import Refusal
from hermit.model.sessions.agent_orders import AgentOrders
from hermit.model.settings.profile import Profile, WorkerKind

_PROGRAMS = {WorkerKind.CLAUDE: command_line.PROGRAM, WorkerKind.CODEX: codex.PROGRAM}
_INSTALLS = {command_line.PROGRAM: command_line.INSTALL, codex.PROGRAM: codex.INSTALL}


class Invocation(NamedTuple):
    command: list[str]
    env: dict[str, str]


class MissingAgent(Refusal):
    """An agent's CLI, or the sandbox that it must have, is missing: none of its cards can run."""


def program_of(profile: Profile) -> str:
    return profile.command[0] if profile.command else _PROGRAMS.get(profile.kind, "/bin/sh")


def check_program(name: str, profile: Profile, path: str) -> None:
    """A program with a relative path is looked for in the workspace, when it is started."""
    if profile.cluster:
        return  # its node looks for it
    program = program_of(profile)
    if ("/" in program and not os.path.isabs(program)) or shutil.which(program, path=path):
        return
    fix = _INSTALLS.get(program, "install it")
    where = "" if "/" in program else " on the watcher's PATH"
    message = f"{program} was not found{where}; {fix}, or set `command` in the profile {name}"
    raise MissingAgent(message) if profile.kind.is_agent else Refusal(message)


def interactive_command(profile: Profile, conversation: str) -> list[str]:
    """Opens an agent's conversation with the user's own set-up, and nothing of the board's."""
    # Codex's shared server would outlive the terminal, and go on working in the workspace.
    resume = ["resume", "--no-daemon"] if profile.kind is WorkerKind.CODEX else ["--resume"]
    return [*(profile.command or [program_of(profile)]), *resume, conversation]


def model_of(profile: Profile, asked_for: str | None = None) -> str | None:
    default = command_line.DEFAULT_MODEL if profile.kind is WorkerKind.CLAUDE else None
    return asked_for or profile.model or default


def agent_orders(profile: Profile, model: str | None) -> AgentOrders | None:
    if profile.kind is WorkerKind.CODEX:
        from hermit.agents.price_list import openai_prices  # slow to import

        return AgentOrders(resume=("resume",), prices=openai_prices(model))
    return AgentOrders(resume=("--resume",)) if profile.kind is WorkerKind.CLAUDE else None


def invocation_of(
    profile: Profile, run: str | None, model: str | None, env: dict[str, str], folder: Path
) -> Invocation:
    """`env` has the session's variables. Files that the command names are written to `folder`."""
    if profile.kind is WorkerKind.CLAUDE:
        assert model
        env = command_line.variables(profile) | env
        command = command_line.command_line(profile, model, env, folder, Path(env["HERMIT_SOCKET"]))
    elif profile.kind is WorkerKind.CODEX:
        command, named = codex.command_line(profile, model, env, Path(env["HERMIT_SOCKET"]))
        env = env | named
    elif profile.kind is WorkerKind.SHELL:
        command = [*(profile.command or ["/bin/sh", "-c"]), run or ""]
    else:
        command = list(profile.command)
    return Invocation(command, env | {"HERMIT_MODEL": model} if model else env)
