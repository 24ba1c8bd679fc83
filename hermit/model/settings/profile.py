"""The profile: which program works on a card, and with which model, tools and limits."""

import re
from dataclasses import field
from enum import StrEnum, auto

from hermit.model.cards.events import HUMAN, OPERATOR, WATCHER
from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import (
    Choice,
    Flag,
    Integer,
    ListOf,
    MapOf,
    Name,
    Nested,
    PathText,
    Text,
    Word,
    key,
)
from hermit.model.fields.records import record
from hermit.model.money.prices import StatedPrices
from hermit.model.settings.agents import DEFAULT_MODELS, AcpPreset, AgentName, Effort
from hermit.model.settings.cluster import Launchers, RayCluster
from hermit.model.settings.safety import SafetySettings
from hermit.model.settings.sandbox import NetworkMode, SandboxMode

SHELL_PROFILE = "shell"
# These names mean someone else, in a log or as an assignee.
RESERVED_NAMES = frozenset({HUMAN, OPERATOR, WATCHER})
_CHOOSES_A_CLOUD = re.compile(r"CLAUDE_CODE_USE_(BEDROCK|MANTLE|ANTHROPIC_AWS|VERTEX|FOUNDRY)")


class WorkerKind(StrEnum):
    """What a profile's workers run."""

    SHELL = auto()
    COMMAND = auto()
    CLAUDE = auto()
    CODEX = auto()
    ACP = auto()

    @property
    def is_agent(self) -> bool:
        """Return whether this is an agent's CLI, and not a plain program."""
        return self not in (WorkerKind.SHELL, WorkerKind.COMMAND)


class Inherited(StrEnum):
    """The parts of the user's own set-up of a CLI that an agent can be allowed to keep."""

    SKILLS = auto()
    SUBAGENTS = auto()
    MCP_SERVERS = auto()


class PermissionMode(StrEnum):
    """Claude Code's permission modes, spelled as it spells them.

    Its mode `plan` is left out, since nobody would be there to approve the plan.
    """

    DEFAULT = "default"
    DONT_ASK = "dontAsk"
    ACCEPT_EDITS = "acceptEdits"
    AUTO = "auto"
    BYPASS_PERMISSIONS = "bypassPermissions"

    @classmethod
    def _missing_(cls, value: object) -> "PermissionMode | None":
        word = "".join(filter(str.isalpha, str(value))).lower()
        if word in ("ask", "manual"):
            return cls.DEFAULT
        return next((mode for mode in cls if mode.lower() == word), None)


@record
class McpServer:
    """An MCP server: a program to start, or an address."""

    command: str | None = key(Text(), "The program.", None)
    args: tuple[str, ...] = key(ListOf(Text()), "Its arguments.", ())
    env: dict[str, str] = key(MapOf(Text()), "Its variables. `${NAME}` is expanded.", {})
    url: str | None = key(Text(), "The address of a server that is already running.", None)
    type: str | None = key(Name(), "`http` (the default with `url`) or `sse`.", None)
    headers: dict[str, str] = key(MapOf(Text()), "HTTP headers. `${NAME}` is expanded.", {})


@record
class Profile(SafetySettings):
    """A kind of worker, with its program and limits. Cards give its file's name as `assignee`."""

    kind: WorkerKind = key(Choice(WorkerKind), "What sort of worker it starts.")
    agent: AcpPreset | None = key(
        Choice(AcpPreset), "For `acp`: the agent. Without it, `command` starts one.", None
    )
    description: str | None = key(Text(), "What it is good for.", None)
    command: tuple[str, ...] = key(
        ListOf(Text()), "The program and its arguments. For an agent, it replaces the CLI.", ()
    )
    instructions: str | None = key(Text(), "Goes into every brief.", None)
    model: str | None = key(Word(), "The model, as the CLI names it.", None)
    effort: Effort | None = key(
        Choice(Effort), "How much the model thinks. Default: the CLI's choice.", None
    )
    prices: StatedPrices | None = key(
        Nested(StatedPrices),
        "What its models cost, in dollars for a million tokens. Default: their list prices.",
        None,
    )
    env: dict[str, str] = key(
        MapOf(Text()),
        "Variables to set. This file is committed, so keep secrets out of it.",
        {},
        propertyNames={"pattern": "^[^=]+$"},
    )
    pass_env: tuple[str, ...] = key(
        ListOf(Word()), "Variables to pass on from state/secrets.env or the watcher.", ()
    )
    default_login: bool = key(
        Flag(), "Log in as `default_profile` does, unless this profile names its own login.", False
    )
    max_workers: int | None = key(Integer(), "How many may run at once.", None, minimum=0)
    may_assign: tuple[str, ...] | None = key(
        ListOf(Name()),
        "Profiles that its workers may give cards to without approval. Default: the agent "
        "profiles that are at least as restricted.",
        None,
    )
    fallback: tuple[str, ...] = key(
        ListOf(Name()),
        "Profiles that take its cards while it is rate-limited, halted or over its share.",
        (),
    )
    retry_with: str | None = key(
        Name(), "The profile for the next attempt after a failed check or a rejection.", None
    )
    project: str | None = key(Name(), "For its cards that name none. Default: the config's.", None)
    workspace: str | None = key(
        PathText(),
        "For its cards that name none. Default: scratch, or with a project worktree.",
        None,
    )
    launcher: Launchers | None = key(
        Nested(Launchers), "Where its workers run. Default: on the home's machine.", None
    )
    mcp_servers: dict[str, McpServer] = key(
        MapOf(Nested(McpServer)), "More MCP servers for an agent, by name.", {}
    )
    inherit: tuple[Inherited, ...] = key(
        ListOf(Choice(Inherited)), "What an agent keeps of your own set-up of its CLI.", ()
    )
    tools: tuple[str, ...] = key(
        ListOf(Word()),
        "For `claude`: the CLI's own tools that it may use.",
        (
            "Bash",
            "Read",
            "Edit",
            "Write",
            "Glob",
            "Grep",
            "WebSearch",
            "WebFetch",
            "Agent",
            "Skill",
        ),
    )
    name_only_skills: tuple[str, ...] = key(
        ListOf(Word()),
        "For `claude`: the CLI's own skills that are listed without their descriptions.",
        (
            *("claude-api", "code-review", "dataviz", "fewer-permission-prompts"),
            *("keybindings-help", "loop", "plugin-authoring", "update-config"),
            "workflow-authoring",
        ),
    )
    permission_mode: PermissionMode = key(
        Choice(PermissionMode),
        "For `claude`: a call that `tools` does not allow is put to you. `dontAsk` denies it.",
        PermissionMode.DEFAULT,
    )
    delegate: bool = key(Flag(), "Whether an agent may hand work to subagents.", True)
    subagent_model: str | None = key(
        Word(), "The model of subagents that name none. Default: the CLI's choice.", None
    )
    writable: tuple[str, ...] = key(
        ListOf(Text()), "More paths that its workers may change in the sandbox.", ()
    )
    readable: tuple[str, ...] = key(
        ListOf(Text()), "Paths that the sandbox would hide, and its workers may read.", ()
    )
    thinking_tokens: int = key(
        Integer(), "For `claude`: the thinking budget, for models that take one.", 10_000, minimum=0
    )
    compact_at: int = key(
        Integer(),
        "For `claude`: compact when the context is this many percent full.",
        65,
        minimum=1,
        maximum=100,
    )

    own: dict[str, str] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict, compare=False)

    @property
    def agent_name(self) -> AgentName | None:
        """Return the agent that its workers run, or None for a shell or a command."""
        return AgentName(self.agent or self.kind) if self.kind.is_agent else None

    @property
    def usual_model(self) -> str | None:
        """Return the model for cards that name none, or None if the CLI chooses it."""
        return self.model or DEFAULT_MODELS.get(self.agent_name)

    @property
    def is_free(self) -> bool:
        return self.prices is not None and self.prices.is_free

    @property
    def cluster(self) -> RayCluster | None:
        return self.launcher.ray if self.launcher else None

    @property
    def cluster_address(self) -> str | None:
        return self.cluster.address if self.cluster else None

    def sandbox_under(self, config: SafetySettings) -> SandboxMode:
        """Return the sandbox mode of this profile's workers: its own, or else the config's.

        The config's default, `auto`, confines only agents.
        """
        shared = config.sandbox or SandboxMode.AUTO
        if shared is SandboxMode.AUTO and not self.kind.is_agent:
            shared = SandboxMode.OFF
        return self.sandbox or shared

    def network_under(self, config: SafetySettings, *, has_files: bool) -> NetworkMode:
        """Return what this profile's workers may connect to.

        The default is `listed` for a worker with something to leak, which is the user's files,
        `pass_env` or a cloud's login. For any other it is `public`.
        """
        has_login = self.pass_env or any(map(_CHOOSES_A_CLOUD.fullmatch, self.env))
        usual = NetworkMode.LISTED if has_files or has_login else NetworkMode.PUBLIC
        return self.network or config.network or usual

    def check(self) -> None:
        """Raise `Unreadable` if the launcher is invalid, or the keys do not fit the `kind`."""
        if self.launcher:
            self.launcher.check()
        if self.kind is WorkerKind.COMMAND and not self.command:
            raise Unreadable("a profile of kind `command` needs `command: [PROGRAM, ARGUMENT]`")
        if self.kind is WorkerKind.ACP and not (self.agent or self.command):
            fix = f"`agent:` with one of {', '.join(AcpPreset)}, or `command: [PROGRAM, ARGUMENT]`"
            raise Unreadable(f"a profile of kind `acp` needs {fix}")
        if self.agent and self.kind is not WorkerKind.ACP:
            raise Unreadable(
                f"`agent: {self.agent}` needs `kind: acp`; change one, or remove `agent`"
            )
        if self.kind is WorkerKind.SHELL and (self.fallback or self.retry_with):
            raise Unreadable("no one can stand in for a shell; remove `fallback` and `retry_with`")
        if not self.kind.is_agent and (self.guard or self.guard_rules):
            cause = f"a profile of kind `{self.kind}` has no tool calls to guard"
            raise Unreadable(f"{cause}; remove `guard` and `guard_rules`")


def plain_profile(agent: AgentName) -> Profile:
    """Return a profile that runs this agent, with every other key at its default."""
    if agent.name in AcpPreset.__members__:
        return Profile(kind=WorkerKind.ACP, agent=AcpPreset(agent))
    return Profile(kind=WorkerKind(agent))
