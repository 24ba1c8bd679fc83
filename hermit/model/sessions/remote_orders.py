"""The extra settings that a session needs in order to run on a cluster's node."""

from hermit.model.fields.field_types import Choice, Flag, ListOf, Nested, Text, Word, key
from hermit.model.fields.records import record
from hermit.model.settings.cluster import RayCluster
from hermit.model.settings.profile import Profile
from hermit.model.settings.sandbox import PathRules, SandboxMode


@record
class RemoteOrders:
    """The settings from which a node builds a worker's command, environment and sandbox.

    Every path is as the home's machine names it.
    """

    cluster: RayCluster = key(Nested(RayCluster), "Where it runs.")
    profile: Profile = key(Nested(Profile), "Its `env` has the values of `pass_env` too.")
    run: str | None = key(Text(), "A shell card's command.", None)
    sandbox: SandboxMode = key(Choice(SandboxMode), "Whether it is confined.")
    walls: PathRules = key(Nested(PathRules), "Around the home, for a node that can reach it.")
    deny: tuple[str, ...] = key(ListOf(Text()), "The user's own rules for Claude Code.", ())
    skills: str | None = key(Text(), "Holds copies of the skills that were in force.", None)
    home: str = key(Text(), "The home's folder.")
    home_name: str = key(Word(), "Tells this home from others on a node.")
    project: str | None = key(Text(), "Where a relative `writable` starts.", None)
    is_scratch: bool = key(Flag(), "A .git in its workspace is then only files.", False)
    carried: tuple[str, ...] = key(ListOf(Text()), "The home's folders that it can read.", ())
    conversation: str | None = key(Text(), "Holds the transcripts that it goes on from.", None)
