"""The interface between Hermit and one agent CLI, such as Claude Code.

To add an agent, add its name to `AgentName`, and its adapter to `_ADAPTERS`. One that speaks ACP
needs only a preset in `acp/presets/`.
If a variable can make the agent bill by the token, list that in
`model.money.subscription.PAYERS_BY_USE`, which code in `model/` reads without importing adapters.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from enum import StrEnum, auto
from pathlib import Path
from pkgutil import resolve_name

from hermit.agents.cli_folder import CliFolder
from hermit.agents.stream import AgentStream, StreamContext
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json
from hermit.model.fields.records import record
from hermit.model.money.prices import EVERY_MODEL, Rate, StatedPrices
from hermit.model.money.usage import Usage
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Session
from hermit.model.settings.agents import AgentName
from hermit.model.settings.profile import Profile
from hermit.model.settings.sandbox import PathRules

_ADAPTERS = {
    AgentName.CLAUDE: "hermit.agents.claude.adapter:ADAPTER",
    AgentName.CODEX: "hermit.agents.codex.adapter:ADAPTER",
    AgentName.GEMINI: "hermit.agents.acp.adapter:GEMINI",
    AgentName.QWEN: "hermit.agents.acp.adapter:QWEN",
    AgentName.OPENCODE: "hermit.agents.acp.adapter:OPENCODE",
    AgentName.ACP: "hermit.agents.acp.adapter:ANY_OTHER",
}

Env = Mapping[str, str]
# Runs the CLI with these arguments, and returns its exit status, standard output and error.
RunCli = Callable[[Sequence[str]], tuple[int, str, str]]


class Billing(StrEnum):
    """How the work of an agent's CLI would be paid for."""

    SUBSCRIPTION = auto()  # a plan that is known to be flat
    OTHER_PLAN = auto()  # a plan that may be billed by the token
    BY_USE = auto()
    NO_LOGIN = auto()
    NOT_INSTALLED = auto()
    UNKNOWN = auto()


@record
class Account:
    """The account that would pay for a profile's work. It holds no secret."""

    billing: Billing
    payer: str = ""  # in words; for `UNKNOWN`, why it is not known


class KeysUnavailable(Refusal):
    """A cloud's keys could not be fetched. If that `is_temporary`, a later try may work."""

    def __init__(self, message: str, *, is_temporary: bool = False) -> None:
        super().__init__(message)
        self.is_temporary = is_temporary


class AgentAdapter(ABC):
    """All that Hermit needs to know about one agent CLI. An adapter holds no state.

    A method that takes `env` is given the worker's environment. One that reads the user's settings
    for the CLI raises `Refusal` if they are unreadable.
    """

    title: str  # what its makers call it
    program: str
    npm_package: str
    login_command: str
    cheap_model: str | None = None  # for heartbeats and for the triage of proposals
    api_hosts: tuple[str, ...]
    inherited_variables: tuple[str, ...]  # that a worker gets from the watcher's environment
    own_variables: tuple[str, ...] = ()  # the same, but no other agent gets them
    flat_plans: tuple[str, ...] = ()  # plans whose price does not depend on use, as it names them
    token_variable: str | None = None  # a variable that holds a subscription's token
    resume_arguments: tuple[str, ...]  # before a conversation's id, for a worker
    attach_arguments: tuple[str, ...] = ()  # the same for the operator's terminal, if it can be
    remote_arguments: tuple[str, ...] = ()  # which let other devices steer that conversation
    counts_each_request: bool = True  # its usage is known during a turn, so that a cap can bind
    limits_tools: bool = False  # it obeys a profile's `tools`, and asks Hermit about other calls
    loads_skills: bool = False  # otherwise the brief lists the home's skills
    system_prompt_flag: str | None = None  # names a file to add to the CLI's system prompt
    background_hint: str  # for the brief: how to start a server that keeps running
    description: str  # for the profile that `hatch` writes
    starter_settings: str  # the YAML in that profile, after its kind and description
    project_files: str  # for `profile.show`: which of a project's files it obeys
    container_login: tuple[str, ...]  # lines that say how to log it in inside a container

    @property
    def install_hint(self) -> str:
        """Return the advice for a machine that lacks the CLI."""
        return f"install it with `npm install -g {self.npm_package}`"

    # Starting a session

    @abstractmethod
    def command_line(
        self, profile: Profile, model: str | None, env: Env, folder: Path
    ) -> tuple[list[str], dict[str, str]]:
        """Return a session's command and its whole environment.

        Files that the command names are written to `folder`, which is the session's own.
        """

    def fit_to_workspace(self, folder: Path, directory: Path) -> None:
        """Adapt the files in the session's `folder` to a workspace whose files are now in place."""
        return

    def bring_conversation(self, earlier: Path, folder: Path) -> None:
        """Copy a conversation to resume from an earlier session's folder, if it is kept there."""
        return

    def added_variables(self, profile: Profile) -> dict[str, str]:
        """Return the variables that every session of this profile gets for the CLI."""
        return {}

    def skills_arguments(self, plugin: Path) -> list[str]:
        """Return the arguments that load the skills in `plugin/skills/`, if it `loads_skills`."""
        return []

    @abstractmethod
    def mcp_servers(self, profile: Profile, env: Env) -> Json:
        """Return the profile's MCP servers and those that it inherits, by name."""

    def check(self, profile: Profile, env: Env) -> None:
        """Raise `Refusal` if the CLI cannot start with this profile or cannot obey it."""
        return

    def warnings(self, name: str, profile: Profile) -> Iterable[tuple[str, str]]:
        """Return each doubtful setting of the profile `name` for `doctor`, as a cause and a fix."""
        return ()

    # Reading what it did, and what that cost

    @abstractmethod
    def stream(self, context: StreamContext) -> AgentStream:
        """Return a reader of the CLI's output."""

    @abstractmethod
    def list_prices(self, model: str | None) -> dict[str, tuple[Rate, ...]]:
        """Return the list prices of `model` and of all others that the CLI may choose."""

    def prices(self, stated: StatedPrices | None, model: str | None) -> dict[str, tuple[Rate, ...]]:
        """Return the prices that a profile states, or else the list prices."""
        return {EVERY_MODEL: (stated.rate,)} if stated else self.list_prices(model)

    def knows_price(self, model: str | None, env: Env) -> bool:
        """Return whether the CLI can price this model, and so hold it to a limit in dollars."""
        return False

    def usage_since(
        self, since: datetime, session: Session, env: Env, context: StreamContext
    ) -> tuple[Usage, ...]:
        """Return the calls that a session's transcript shows from `since` on.

        This counts what `session.attach` costs, so only a CLI with `attach_arguments` needs it.
        """
        return ()

    # Its login

    def own_folder(self, env: Env) -> CliFolder | None:
        """Describe the user's folder for the CLI, if workers keep their conversations there too."""
        return None

    def folder_variables(self, env: Env) -> list[str]:
        """Return the variables that move the user's folder, which they must not make visible."""
        return [folder.variable] if (folder := self.own_folder(env)) else []

    def user_folder(self, env: Env) -> Path | None:
        """Return the folder in which the CLI keeps the user's login, if that is known."""
        return folder.path if (folder := self.own_folder(env)) else None

    def login_files(self, env: Env) -> list[Path]:
        """Return the user's files that hold a login for the CLI."""
        return [folder.path / folder.login] if (folder := self.own_folder(env)) else []

    def has_ever_run(self, env: Env) -> bool:
        """Return whether the CLI has made its files. If it has not, it has no stored login."""
        folder = self.user_folder(env)
        return folder is not None and folder.exists()

    def stored_plan(self, env: Env) -> str | None:
        """Return the plan in the CLI's login file: "" if it names none, and None with no file."""
        try:
            return self.plan_in(json.loads(self.login_files(env)[0].read_bytes()))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return ""

    def plan_in(self, login: Json) -> str | None:
        """Return the plan that the parsed login file names, or None if it has no such login."""
        return ""

    @abstractmethod
    def ask_account(self, run: RunCli, stored_plan: str | None) -> Account:
        """Ask the CLI who is logged in. Raises `ValueError` or `KeyError` for an odd answer."""

    def account_on(self, plan: object, payer: str) -> Account:
        """Return the account of a subscription, which counts as flat only if its plan is."""
        billing = Billing.SUBSCRIPTION if plan in self.flat_plans else Billing.OTHER_PLAN
        return Account(billing=billing, payer=payer)

    def key_files(self, env: Env) -> list[Path]:
        """Return the keys of a cloud or a gateway that the variables name, for the guard."""
        return []

    def login_secrets(self, env: Env) -> Iterable[str]:
        """Return the secrets of its login that are no variable's whole value, packed."""
        return ()

    def stored_keys(self, env: Env) -> Iterable[str]:
        """Return the keys that the CLI has stored and may pass on to its commands, packed."""
        return ()

    def login_problems(self, env: Env) -> Iterable[tuple[str, str]]:
        """Return what may keep a worker from logging in as the user does, as a cause and a fix."""
        return ()

    def cloud_keys(self, env: Env) -> Json | None:
        """Fetch the keys that the CLI asks its supervisor for, or raise `KeysUnavailable`."""
        return None

    # The sandbox

    def provider_hosts(self, profile: Profile, env: Env) -> Iterable[str]:
        """Return the hosts that the CLI needs for this profile's model and login."""
        return self.api_hosts

    def cloud_hosts(self, env: Env) -> Iterable[str]:
        """Return the hosts of a cloud that the variables choose in place of `api_hosts`."""
        return ()

    def linked_paths(self, profile: Profile, env: Env) -> list[Path]:
        """Return the user's files outside `own_folder` that the CLI loads by their paths."""
        return []

    def path_rules(self, env: Env, folder: Path) -> PathRules:
        """Return the sandbox's rules for the CLI's files outside `own_folder`.

        A copy that is shown in a file's place goes in `folder`.
        """
        return PathRules()

    @abstractmethod
    def confined_by_itself(self, launch: Launch, rules: PathRules) -> Launch:
        """Return the launch with the CLI's own sandbox turned on. This is used on macOS."""

    # A cluster's node

    def deny_rules(self, env: Env) -> list[str]:
        """Return the user's own rules against tool calls, which go along to a node."""
        return []

    def prepare_node(self, folder: Path, directory: str, deny_rules: Sequence[str]) -> list[str]:
        """Adapt a session to a node, after `command_line`, and return any further arguments."""
        return []

    # `profile.show`

    @abstractmethod
    def facts(self, profile: Profile, env: Env) -> Json:
        """Return this CLI's keys for `profile.show --json`.

        They include `mcp_servers`, `inherited` and `deny`. Servers are only named, since their
        arguments and addresses often hold keys.
        """

    @abstractmethod
    def fact_rows(self, facts: Json) -> list[tuple[str, str | None]]:
        """Return a label and a text for each fact that other agents lack. None leaves one out."""


def adapter_for(agent: AgentName) -> AgentAdapter:
    """Return an agent's adapter, and import it on its first use."""
    adapter: AgentAdapter = resolve_name(_ADAPTERS[agent])
    return adapter


def adapter_if_agent(agent: AgentName | None) -> AgentAdapter | None:
    """Return an agent's adapter, or None for the `agent_name` of a shell or a command."""
    return adapter_for(agent) if agent else None


def adapter_of(profile: Profile) -> AgentAdapter:
    """Return the adapter of a profile that is known to run an agent."""
    assert profile.agent_name
    return adapter_for(profile.agent_name)


def all_adapters() -> list[AgentAdapter]:
    """Return the adapter of every agent."""
    return [adapter_for(agent) for agent in AgentName]
