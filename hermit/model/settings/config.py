"""The home's settings, and Hermit's own record of the home."""

from dataclasses import field
from datetime import tzinfo

from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import (
    Choice,
    Dollars,
    Duration,
    Flag,
    Integer,
    ListOf,
    MapOf,
    Name,
    Nested,
    Text,
    Word,
    Zone,
    key,
)
from hermit.model.fields.records import record
from hermit.model.fields.time_format import DAY, HOUR, zone_named
from hermit.model.home_format import FORMAT as FORMAT
from hermit.model.knowledge.page import KnowledgeSettings
from hermit.model.money.budget import Budget, BudgetExtension
from hermit.model.sessions.chat import ChatSettings
from hermit.model.settings.active_hours import Hours
from hermit.model.settings.channels import ChannelSettings, Url
from hermit.model.settings.heartbeat import HeartbeatSettings, IdleBehavior
from hermit.model.settings.projects import ProjectSettings, check_names
from hermit.model.settings.publishing import Publishing
from hermit.model.settings.reflection import ReflectionSettings
from hermit.model.settings.safety import SafetySettings


@record
class SyncSettings:
    """The settings for syncing the clones of a home through a git remote."""

    every: float | None = key(
        Duration(), "How often the watcher syncs. Without it, it does not.", None, minimum=1
    )
    remote: str | None = key(
        Word(), "The remote's name. Default: the branch's upstream, else `origin`.", None
    )
    timeout: float = key(Duration(), "The longest fetch or push.", 120.0, exclusiveMinimum=0)
    trust: bool = key(Flag(), "Run what is pulled without asking for approval.", False)


@record
class Config(SafetySettings):
    """The home's settings. Every key is optional, and a save takes effect without a restart."""

    max_workers: int = key(Integer(), "How many workers may run at once.", 4, minimum=0)
    failure_limit: int = key(Integer(), "Failures in a row before giving up.", 2, minimum=1)
    violation_limit: int = key(
        Integer(), "Exits without an answer before the card is blocked.", 3, minimum=1
    )
    max_sessions: int = key(Integer(), "Counted attempts before giving up.", 10, minimum=1)
    retry_delay: float = key(Duration(), "The wait before a retry. It doubles.", 10.0)
    stale_after: float = key(Duration(), "A younger session is never stale.", 4 * HOUR)
    heartbeat_within: float = key(
        Duration(), "An older one is stale after this much silence.", HOUR, exclusiveMinimum=0
    )
    max_runtime: float = key(Duration(), "The longest session.", 12 * HOUR, exclusiveMinimum=0)
    max_uncapped_runtime: float = key(
        Duration(),
        "The longest session of an agent whose cost no cap can count as it works.",
        HOUR,
        exclusiveMinimum=0,
    )
    verify_timeout: float = key(
        Duration(), "The longest `verify` or `setup` command.", HOUR / 2, exclusiveMinimum=0
    )
    max_batch_size: int = key(
        Integer(), "How many cards may land after one check. 1 checks each alone.", 16, minimum=1
    )
    review_rounds: int = key(
        Integer(), "How often an agent reviews a card before it comes to you.", 3, minimum=1
    )
    max_cost_usd: float = key(
        Dollars(), "What one card's sessions may cost together.", 10.0, exclusiveMinimum=0
    )
    budget: Budget = key(Nested(Budget), "Caps on what all sessions together may cost.", Budget())
    max_created_cards: int = key(
        Integer(), "How many cards workers may create under one card of yours.", 20, minimum=0
    )
    max_created_depth: int = key(
        Integer(), "How many generations of cards workers may create.", 3, minimum=0
    )
    settle: float = key(Duration(), "How long a saved file must be quiet to be taken.", 10.0)
    archive_after: float = key(Duration(), "How long a card stays in done/.", 7 * DAY)
    keep_logs: float = key(
        Duration(), "How long finished cards' logs are kept, at least.", 30 * DAY
    )
    timezone: str | None = key(Zone(), "For times without a zone. Default: the machine's.", None)
    active_hours: str = key(Hours(), "When heartbeats run. It may cross midnight.", "08:00-23:00")
    heartbeat: HeartbeatSettings = key(
        Nested(HeartbeatSettings), "A regular look at the board.", HeartbeatSettings()
    )
    idle_behavior: IdleBehavior = key(
        Choice(IdleBehavior), "`discover` looks for work to suggest, once a day.", IdleBehavior.WAIT
    )
    precheck_timeout: float = key(
        Duration(), "The longest `precheck` or polled command.", 60.0, exclusiveMinimum=0
    )
    channels: ChannelSettings | None = key(Nested(ChannelSettings), "How Hermit reaches you.", None)
    ping_url: str | None = key(Url(), "Called each minute while the watcher is well.", None)
    chat: ChatSettings = key(Nested(ChatSettings), "The conversation.", ChatSettings())
    agent_name: str = key(Text(), "What the agent calls itself.", "Hermit")
    language: str | None = key(Text(), "In which agents write to you. Default: yours.", None)
    sign_off: str | None = key(Text(), "The last line of each answer in a chat.", None)
    boot_skill: str | None = key(Word(), "A skill to use as a conversation starts.", None)
    shutdown_skill: str | None = key(Word(), "A skill to use as it closes.", None)
    knowledge: KnowledgeSettings = key(
        Nested(KnowledgeSettings), "What the home remembers.", KnowledgeSettings()
    )
    reflection: ReflectionSettings = key(
        Nested(ReflectionSettings), "Looking for something to propose.", ReflectionSettings()
    )
    artifacts: Publishing | None = key(Nested(Publishing), "The published pages.", None)
    default_profile: str = key(Name(), "Works cards with no assignee and no `run`.", "claude")
    project: str | None = key(
        Text(), "The default project: a name from `projects`, or a repository's path.", None
    )
    projects: dict[str, ProjectSettings] = key(
        MapOf(Nested(ProjectSettings)), "The repositories that cards can work on, by name.", {}
    )
    sync: SyncSettings | None = key(Nested(SyncSettings), "Keeping clones in step.", None)
    not_secret: tuple[str, ...] = key(
        ListOf(Word()), "Variables whose values are no secret, though they look like one.", ()
    )

    own: dict[str, str] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict, compare=False)

    def check(self) -> None:
        """Raise `Unreadable` if a project's name or the backend for published pages is invalid."""
        for issues in filter(None, (each.issues for each in self.projects.values())):
            issues.check()
        check_names(self.project, list(self.projects), self.lines)
        backend = self.artifacts.backend if self.artifacts else None
        if backend and (fault := backend.fault()):
            raise Unreadable(f"`artifacts`: `backend`: {fault}", self.lines.get("artifacts", 1))

    @property
    def zone(self) -> tzinfo | None:
        return zone_named(self.timezone)

    @property
    def trusts_pulls(self) -> bool:
        return self.sync is not None and self.sync.trust


@record
class HomeRecord:
    """The home's format, its dispatching clone, and its budget's extensions. Hermit writes it."""

    format: int = key(Integer(), "The version of the home's layout and records.")
    version: str | None = key(Word(), "The Hermit that hatched it, or last upgraded it.", None)
    dispatcher: str | None = key(Word(), "The id of the one clone that starts work.", None)
    host: str | None = key(Word(), "The machine that this clone is on.", None)
    successor: str | None = key(Word(), "The id of a clone that has asked to take over.", None)
    successor_host: str | None = key(Word(), "The machine that the successor is on.", None)
    grants: tuple[BudgetExtension, ...] = key(
        ListOf(Nested(BudgetExtension)), "Extensions of the budget.", ()
    )
