"""What a supervisor is told: everything that it needs to run one session by itself."""

from datetime import datetime

from hermit.model.cards.branches import WorktreeOrders
from hermit.model.cards.workspace_settings import QualityGate
from hermit.model.fields.field_types import (
    Choice,
    Dollars,
    Duration,
    Flag,
    ListOf,
    MapOf,
    Nested,
    Text,
    Time,
    key,
)
from hermit.model.fields.records import record
from hermit.model.money.budget_state import BudgetState
from hermit.model.sessions.agent_orders import AgentOrders
from hermit.model.sessions.answers import ExpectedAnswer
from hermit.model.sessions.guard_orders import GuardOrders
from hermit.model.sessions.remote_orders import RemoteOrders
from hermit.model.sessions.session import Session
from hermit.model.settings.agents import AgentName
from hermit.model.settings.profile import PermissionMode, WorkerKind
from hermit.model.settings.sandbox import SandboxOrders


@record
class Launch:
    """Everything that a supervisor is told when its session starts.

    It holds secrets, so it is sent through a pipe and never stored.
    """

    session: Session = key(Nested(Session), "The session so far.")
    kind: WorkerKind = key(Choice(WorkerKind), "How to read the worker.")
    command: tuple[str, ...] = key(ListOf(Text()), "The worker's argument list.")
    agent: AgentOrders | None = key(
        Nested(AgentOrders), "More settings, if the worker is an agent.", None
    )
    env: dict[str, str] = key(MapOf(Text()), "Its whole environment. With `remote`, Ray's.", {})
    workspace: str = key(Text(), "Its directory.")
    worktree: WorktreeOrders | None = key(
        Nested(WorktreeOrders), "How to prepare the workspace, if it is a worktree.", None
    )
    asked: ExpectedAnswer | None = key(
        Nested(ExpectedAnswer), "The structured answer that it must give.", None
    )
    quality_gate: QualityGate | None = key(Choice(QualityGate), "For an agent's work.", None)
    expect: tuple[str, ...] = key(ListOf(Text()), "Files that must change.", ())
    targets: tuple[str, ...] = key(ListOf(Text()), "Files that must be there afterwards.", ())
    params: dict[str, str] = key(MapOf(Text()), "Variables for the commands that name them.", {})
    parents: dict[str, str] = key(MapOf(Text()), "Where in the home each parent's files are.", {})
    expect_since: datetime | None = key(Time(), "When the work that it resumes began.", None)
    brief: str = key(Text(), "The file that holds its brief.")
    system_prompt: str | None = key(
        Text(), "The file with the part of the brief that the CLI adds to its system prompt.", None
    )
    log: str = key(Text(), "The file for its output.")
    socket: str = key(Text(), "Where its tools and hooks reach the supervisor.")
    artifacts: str | None = key(Text(), "Where in the home its files are kept, if so.", None)
    board_command: tuple[str, ...] = key(ListOf(Text()), "Runs the tools that change cards.")
    private: str = key(Text(), "The folder that holds the home's runs.")
    secrets: tuple[str, ...] = key(ListOf(Text()), "Values to keep out of the session.", ())
    guard: GuardOrders | None = key(Nested(GuardOrders), "For an agent's tool calls.", None)
    sandbox: SandboxOrders | None = key(Nested(SandboxOrders), "If it is confined.", None)
    remote: RemoteOrders | None = key(Nested(RemoteOrders), "If it runs on a cluster.", None)
    verify_timeout: float = key(Duration(), "How long its check may take.")
    max_runtime: float = key(Duration(), "How long the worker may run.")
    stale_after: float = key(Duration(), "The age from which silence counts.")
    heartbeat_within: float = key(Duration(), "How long it may then be silent.")
    cost_left: float = key(Dollars(), "What the card may still spend.")
    budget_state: BudgetState | None = key(
        Nested(BudgetState), "The home's budget as it stood, for an agent.", None
    )
    pauses: str | None = key(Text(), "The folder of pauses, if one interrupts this worker.", None)
    spent_pauses: dict[str, str] = key(
        MapOf(Text()), "The files in `pauses` that had expired, by name.", {}
    )
    resumption: str | None = key(Text(), "What a conversation that goes on is told.", None)
    tools: tuple[str, ...] = key(ListOf(Text()), "For `claude`: the profile's `tools`.", ())
    permission_mode: PermissionMode | None = key(
        Choice(PermissionMode), "For `claude`: the profile's `permission_mode`.", None
    )
    permitted: tuple[str, ...] = key(ListOf(Text()), "Hashes of calls that were allowed.", ())
    permitted_tools: tuple[str, ...] = key(ListOf(Text()), "Tools allowed for the card.", ())
    capsule: str = key(Text(), "What an agent is told again after a compaction.", "")
    reply: str | None = key(Text(), "For a turn of a chat: the file for its answer.", None)
    may_remember: bool = key(Flag(), "It reads a chat, so it may add to MEMORY.md.", False)

    @property
    def hides_words(self) -> bool:
        """Return whether the session keeps none of its worker's prose, since that read the chat."""
        return self.asked is not None and self.asked.reads_chat

    @property
    def agent_name(self) -> AgentName | None:
        """Return the agent that the session starts, or None for any other worker."""
        return self.agent.name if self.agent else None
