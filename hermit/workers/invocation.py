"""Chooses the program, command line and model with which each kind of worker is started."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hermit.agents.base import adapter_if_agent, adapter_of
from hermit.model.errors import Refusal
from hermit.model.money.prices import price
from hermit.model.money.usage import Tokens
from hermit.model.sessions.agent_orders import AgentOrders
from hermit.model.sessions.launch import Launch
from hermit.model.settings.profile import Profile, WorkerKind


class UnusableProfile(Refusal):
    """A profile cannot start any card, whichever it is given."""


class MissingAgent(UnusableProfile):
    """This machine lacks an agent's CLI or its sandbox, or has one that is unfit."""


def program_of(profile: Profile) -> str:
    """Return the name or path of the program that a profile's workers run."""
    if profile.command:
        return profile.command[0]
    return adapter_of(profile).program if profile.kind.is_agent else "/bin/sh"


def check_program(name: str, profile: Profile, path: str) -> None:
    """Raise `Refusal` unless the program of the profile `name` can be found on `path`.

    A program with a relative path passes, since it is looked for in the workspace when it starts.
    """
    if profile.cluster:
        return  # the node checks for the program
    program = program_of(profile)
    if ("/" in program and not os.path.isabs(program)) or shutil.which(program, path=path):
        return
    adapter = adapter_if_agent(profile.agent_name)
    fix = adapter.install_hint if adapter and program == adapter.program else "install it"
    where = "" if "/" in program else " on the watcher's PATH"
    message = f"{program} was not found{where}; {fix}, or set `command` in the profile {name}"
    raise MissingAgent(message) if adapter else Refusal(message)


def interactive_command(profile: Profile, conversation: str) -> list[str]:
    """Return the command that opens an agent's conversation in the operator's terminal.

    The CLI runs with the user's own settings, and without Hermit's tools and hooks.
    """
    adapter = adapter_of(profile)
    return [*(profile.command or [adapter.program]), *adapter.attach_arguments, conversation]


def cheap_model_of(profile: Profile | None) -> str | None:
    """Return the model for small tasks such as a heartbeat, if the profile's agent names one."""
    return adapter_of(profile).cheap_model if profile and profile.kind.is_agent else None


def has_price(profile: Profile, env: Mapping[str, str]) -> bool:
    """Return whether the profile, its CLI or the price list knows what its model costs."""
    adapter, model = adapter_of(profile), profile.usual_model
    if adapter.knows_price(model, env):
        return True
    return price(model or "", Tokens(), adapter.prices(profile.prices, model))[0] is not None


def agent_orders(profile: Profile, model: str | None, env: Mapping[str, str]) -> AgentOrders | None:
    """Return what a supervisor needs to resume and price an agent, or None for another worker."""
    if not profile.agent_name:
        return None
    adapter = adapter_of(profile)
    return AgentOrders(
        name=profile.agent_name,
        resume=adapter.resume_arguments,
        prices=adapter.prices(profile.prices, model),
        cli_prices=not profile.prices and adapter.knows_price(model, env),
        counts_each_request=adapter.counts_each_request,
    )


def invocation_of(
    profile: Profile, run: str | None, model: str | None, env: dict[str, str], folder: Path
) -> tuple[list[str], dict[str, str]]:
    """Return a worker's command and its whole environment, of which `env` is the session's part.

    Files that the command names are written to `folder`.
    """
    if profile.kind.is_agent:
        try:
            command, env = adapter_of(profile).command_line(profile, model, env, folder)
        except Refusal as refusal:  # the fault is in the profile, or in the user's set-up
            raise UnusableProfile(str(refusal)) from None
    elif profile.kind is WorkerKind.SHELL:
        command = [*(profile.command or ["/bin/sh", "-c"]), run or ""]
    else:
        command = list(profile.command)
    return command, (env | {"HERMIT_MODEL": model} if model else env)


def with_system_prompt(launch: Launch, profile: Profile, shared: str) -> Launch:
    """Put the `shared` start of a brief in the CLI's system prompt, if the CLI can take it there.

    Claude Code has its system prompt cached for other conversations, and never a part of a message.
    A cluster's node builds its own command line, and sends the whole brief as a message.
    """
    adapter = adapter_if_agent(profile.agent_name)
    if not (adapter and adapter.system_prompt_flag) or profile.cluster:
        return launch
    file = Path(launch.brief).with_name("system-prompt.md")
    file.write_bytes(shared.encode(errors="replace"))
    command = (*launch.command, adapter.system_prompt_flag, str(file))
    return replace(launch, command=command, system_prompt=str(file))
