"""Decides which cards from a worker or a pull need the operator's approval.

These rules prevent accidents. They are not a sandbox.
"""

from dataclasses import replace
from typing import Any

from hermit.model.board import Board
from hermit.model.cards.card import SCRATCH, WORKTREE, Card, Entry
from hermit.model.cards.events import FINISHED, HUMAN, QUEUED, EventType, Stage, Status
from hermit.model.cards.graph import path_up
from hermit.model.cards.powers import powers_of
from hermit.model.cards.tally import Tally, tally_of
from hermit.model.cards.workspace_settings import in_force
from hermit.model.settings.agents import DEFAULT_AGENT, AgentName
from hermit.model.settings.guard_rules import ALLOWING, DENYING
from hermit.model.settings.profile import PermissionMode, Profile, plain_profile
from hermit.model.settings.safety import SafetySettings, guard_level, guard_rules
from hermit.model.settings.sandbox import NetworkMode, SandboxMode

_DEFAULT_AGENT_PROFILE = plain_profile(DEFAULT_AGENT)
_RELEASED_BY_PULL = "a pull or a reset let it go, and only an approval in this clone counts"
PULLED_WHILE_FINISHED = "a pull set what it runs, or where, while it was finished"
_POWER_LABELS = {"land": "`land`", "hooks": "`hooks: false`"}
_STAGE_CHANGED_BY_PULL = {
    Stage.WORK: "a pull took it out of its review or its landing",
    Stage.REVIEW: "a pull sent it on to its review",
    Stage.LAND: "a pull asks to land it, and approving does that",
}


def may_assign(board: Board, creator: str) -> set[str]:
    """Return the assignees that the profile `creator` may give cards to without approval."""
    profile = board.profiles.get(creator)
    if profile and profile.may_assign is not None:
        return {*profile.may_assign, HUMAN}
    return _at_least_as_restricted(board, profile or _DEFAULT_AGENT_PROFILE) | {HUMAN}


def may_stand_in(board: Board, own: str, other: str) -> bool:
    """Return whether `other` may take the cards of the profile `own`, as a fallback or a retry.

    It may if it is confined no less, or if the operator has listed it in `may_assign`.
    """
    first, second = board.profiles[own], board.profiles[other]
    if other in (first.may_assign or ()):
        return True
    # An agent without a preset may never ask the guard, and only Claude Code obeys `tools`.
    is_guarded = second.agent_name is not AgentName.ACP or first.agent_name is AgentName.ACP
    is_limited = first.tools != _DEFAULT_AGENT_PROFILE.tools
    keeps_to_tools = second.kind is first.kind and set(second.tools) <= set(first.tools)
    keeps_to_tools &= second.permission_mode in (first.permission_mode, PermissionMode.DEFAULT)
    is_alike = is_guarded and (keeps_to_tools or not is_limited)
    return is_alike and second.kind.is_agent and _is_restricted_no_less(second, first, board.config)


def _pull_may_assign(board: Board) -> set[str]:
    """Return the assignees that a pulled card may have without approval.

    A pull has no profile, so it counts as an agent that has the config's settings.
    """
    default = board.config.default_profile
    usual = {default} if default in _agents(board) else set()
    return _at_least_as_restricted(board, _DEFAULT_AGENT_PROFILE) | usual | {HUMAN}


def _agents(board: Board) -> dict[str, Profile]:
    return {name: each for name, each in board.profiles.items() if each.kind.is_agent}


def _at_least_as_restricted(board: Board, creator: Profile) -> set[str]:
    """Return the agent profiles that are at least as restricted as `creator`.

    Through these, the creator can do nothing that it may not do itself.
    """
    agents = _agents(board).items()
    return {name for name, each in agents if _is_restricted_no_less(each, creator, board.config)}


def _is_restricted_no_less(other: Profile, creator: Profile, config: SafetySettings) -> bool:
    return (
        _is_guarded_no_less(other, creator, config)
        and _confinement(other, config) >= _confinement(creator, config)
        and _reaches_no_more(other, creator, config)
        and _opens_no_more_paths(other, creator, config)
        and other.cluster_address == creator.cluster_address
    )


def _is_guarded_no_less(other: Profile, creator: Profile, config: SafetySettings) -> bool:
    def entries(profile: Profile, verbs: tuple[str, ...]) -> set[tuple[str, str]]:
        return {entry for rule in guard_rules(profile, config) for entry in rule.entries(verbs)}

    return not creator.kind.is_agent or (
        guard_level(other, config).includes(guard_level(creator, config))
        and entries(other, DENYING) >= entries(creator, DENYING)
        and entries(other, ALLOWING) <= entries(creator, ALLOWING)
    )


def _reaches_no_more(other: Profile, creator: Profile, config: SafetySettings) -> bool:
    """Return whether a profile's `network` and `hosts` open nothing that the creator's do not."""
    if creator.sandbox_under(config) is SandboxMode.OFF:
        return True
    modes = [None, *NetworkMode]  # the default is never wider: see `stems_from_listed_card`
    own, theirs = (modes.index(each.network or config.network) for each in (creator, other))
    is_no_wider = theirs <= own or modes[theirs] is NetworkMode.LISTED
    has_all = modes[own] is NetworkMode.OPEN or set(other.hosts) <= {*creator.hosts, *config.hosts}
    return is_no_wider and has_all


def _opens_no_more_paths(other: Profile, creator: Profile, config: SafetySettings) -> bool:
    """Return whether a profile's `writable` and `readable` add no path to the creator's."""
    return creator.sandbox_under(config) is SandboxMode.OFF or (
        set(other.writable) <= set(creator.writable)
        and set(other.readable) <= {*creator.readable, *creator.writable}
    )


def stems_from_listed_card(board: Board, entry: Entry) -> bool:
    """Return whether a worker that was limited to `network: listed` led to this card.

    Such a worker could copy the user's files into a new card, so that card's default is `listed`
    too. A card that is no longer on the board counts as limited.
    """

    def is_listed(origin: Entry | None) -> bool:
        if origin is None:
            return True
        has_files = not origin.is_chat and board.workspace(origin.card) != SCRATCH
        names = (board.assignee(origin.card), board.reviewer(origin.card))
        profiles = [board.profiles[name] for name in names if name in board.profiles]
        modes = {each.network_under(board.config, has_files=has_files) for each in profiles}
        return NetworkMode.LISTED in modes if modes else has_files

    return any(is_listed(board.cards.get(id)) for id in lineage(entry))


def _confinement(profile: Profile, config: SafetySettings) -> int:
    """Return the strictness of a profile's sandbox mode, as a number to compare."""
    return (SandboxMode.OFF, SandboxMode.AUTO, SandboxMode.ON).index(profile.sandbox_under(config))


def inheriting(board: Board, card: Card, origin: Entry) -> Card:
    """Return a worker's new card, with unset workspace keys copied from the worker's own card."""
    project = board.project_of(origin.card)
    if card.project and board.project_of(card) is not project:
        return card
    # What the origin has from its profile is written out only for a card that has another.
    same_profile = board.assignee(card) == board.assignee(origin.card)
    profile = None if same_profile else board.profiles.get(board.assignee(origin.card))
    workspace = card.workspace or origin.card.workspace or (profile.workspace if profile else None)
    card = replace(card, project=board.project_key(origin.card), workspace=workspace)
    own, place = board.profiles.get(board.assignee(card)), board.workspace(origin.card)
    if not (workspace or (own and own.workspace)) and board.workspace(card) != place:
        card = replace(card, workspace=place)  # a `project` has changed the default for one of them

    names = ["base", "landing", "hooks", "setup", "copy"]
    # Each scratch folder starts empty, so the origin's check would find nothing to check.
    if board.workspace(card) == board.workspace(origin.card) != SCRATCH:
        names.append("verify")
    settings = in_force(card, origin.card, profile and board.profile_settings(origin.card))
    inherited: dict[str, Any] = {name: getattr(settings, name) for name in names}
    return replace(card, **inherited)


def needs_approval(board: Board, card: Card, origin: Entry, creator: str) -> str | None:
    """Return why a card that a worker created needs approval, or None if it does not.

    It does if it has a power or a profile that it did not inherit from `origin`, the worker's own
    card.
    """
    inherited = {creator, board.assignee(origin.card), origin.card.reviewer or creator}
    brought = _added_powers(board, card, origin.card, may_assign(board, creator) | inherited)
    return f"{creator} created it with {brought}" if brought else None


def _added_powers(board: Board, card: Card, origin: Card | None, profiles: set[str]) -> str:
    """Describe the card's powers that `origin` lacks, and its profiles outside `profiles`."""
    given = in_force(origin, origin and board.profile_settings(origin))
    inherited = powers_of(given) | (origin.powers if origin else {})
    own = {name: text for name, text in card.powers.items() if text != inherited.get(name)}
    brought = [
        _POWER_LABELS.get(name, f"its own `{name}`") for name in own if _is_held_for(card, name)
    ]
    directory = _named_directory(board, card)
    if directory and directory != (origin and board.workspace(origin)):
        brought.append("its own directory")
    project = board.project_of(card)
    if origin and project and project is not board.project_of(origin):
        brought.append(f"the project {project.name}")
    roles = {"assignee": board.assignee(card), "reviewer": card.reviewer}
    brought += [f"the {role} {who}" for role, who in roles.items() if who and who not in profiles]
    return " and ".join(brought)


def _is_held_for(card: Card, power: str) -> bool:
    """Return whether having this power at all is a reason to hold a card."""
    if power in ("base", "landing"):
        return card.land
    if power == "hooks":
        return not card.hooks
    # These are judged by what they name, and `params` by the commands that name them.
    return power not in ("params", "project", "workspace", "assignee", "review")


def _named_directory(board: Board, card: Card) -> str | None:
    return None if card.workspace in (None, SCRATCH, WORKTREE) else board.workspace(card)


def pull_needs_approval(
    board: Board, entry: Entry, known: Card | None, pulled: list[Card]
) -> str | None:
    """Return why a card needs approval after a pull, or None if it does not.

    `known` is the card as this clone had it before, and `pulled` are the versions that arrived.
    Only the log of `known` can vouch for anything.
    """
    brought = _added_powers(board, entry.card, None, _pull_may_assign(board))
    if cause := _pulled_stage(entry, known):
        return f"{cause}; it has {brought}" if brought else cause
    if entry.status in FINISHED:
        return None
    if known and (cause := _pulled_change(entry, known, pulled, brings=bool(brought))):
        return f"{cause}; it has {brought}" if brought else cause
    if known is None and brought:
        return f"a pull brought it with {brought}"
    if entry.tally.awaits_approval and entry.status in QUEUED:
        return _RELEASED_BY_PULL
    return None


def needs_approval_to_reopen(
    board: Board, entry: Entry, known: Card | None, pulled: list[Card]
) -> bool:
    """Return whether a pull has left a finished card in a state that must not run unapproved.

    The arguments are those of `pull_needs_approval`, which holds no finished card.
    """
    brings = bool(_added_powers(board, entry.card, None, _pull_may_assign(board)))
    tally = tally_of(known.log if known else ())
    if tally.awaits_approval or _gained_pull_request(entry, tally):
        return True
    return _changed_powers(entry, known, pulled, brings) if known else brings


def _pulled_stage(entry: Entry, known: Card | None) -> str | None:
    """Return a reason for approval if a pull changed the card's stage, or asks to land it.

    A pulled log can claim that the work is over, and that a review or a landing is next.
    """
    tally = tally_of(known.log if known else ())
    if entry.lands_next:
        was_due = (
            known is not None
            and Entry.of(entry.id, tally.folder or Status.TRIAGE, entry.path, known).lands_next
            and tally.branch == entry.tally.branch
            and not _differ(known, entry.card)
        )
        return None if was_due else _STAGE_CHANGED_BY_PULL[Stage.LAND]
    if entry.status in FINISHED:
        return None
    if entry.tally.stage is not tally.stage:
        return _STAGE_CHANGED_BY_PULL[entry.tally.stage]
    if _gained_pull_request(entry, tally):
        return "a pull gave it a pull request, to which its work would be pushed unasked"
    return None


def _gained_pull_request(entry: Entry, known: Tally) -> bool:
    return entry.tally.follows_pull_request and not known.follows_pull_request


def _pulled_change(entry: Entry, known: Card, pulled: list[Card], *, brings: bool) -> str | None:
    """Return a reason for approval if a pull reopened, changed or released a known card."""
    tally = tally_of(known.log)
    if tally.folder in FINISHED and brings:
        # A finished card is never held, so an earlier pull may have put anything into it.
        return "a pull reopened it"
    if _changed_powers(entry, known, pulled, brings):
        return "a pull changed what it runs, or where"
    if tally.awaits_approval and (entry.status in QUEUED or not entry.tally.awaits_approval):
        return _RELEASED_BY_PULL
    return None


def _changed_powers(entry: Entry, known: Card, pulled: list[Card], brings: bool) -> bool:
    """Return whether a pull changed the powers of a card that needs approval, or ever did."""
    # If only the card as it is now differs, the operator made the change.
    changed = _differ(known, entry.card) and any(_differ(known, each) for each in pulled)
    return changed and (brings or was_ever_held(known))


def _differ(known: Card, card: Card) -> bool:
    """Return whether a card's powers have changed, or it now lands without its review."""
    # With `land`, the review is all that stands between the work and the branch.
    skips_review = card.land and bool(known.review) and not card.review
    return card.powers_digest != known.powers_digest or skips_review


def was_ever_held(card: Card) -> bool:
    """Return whether the card has ever had to wait for approval."""
    return any(event.event is EventType.NEEDS_APPROVAL for event in card.log)


def may_delay(board: Board, entry: Entry, own: Entry) -> bool:
    """Return whether the worker of the card `own` may add a parent to the card `entry`.

    It may if both descend from the same card, or if `entry` already waits for `own`. Only the
    operator may delay other work.
    """
    same_root = lineage_under(entry)[0] == lineage_under(own)[0]
    return same_root or path_up(board, entry.id, own.id) is not None


def lineage(entry: Entry) -> list[str]:
    """Return the ids of the cards whose workers led to this card, the operator's own card first."""
    created = entry.tally.created
    if created is None or not entry.is_by_worker or not created.source:
        return []
    return created.source.split("/")


def lineage_under(origin: Entry) -> list[str]:
    """Return the lineage of any card that the worker of `origin` creates.

    It holds the cards' first ids, so a rename does not change it.
    """
    return [*lineage(origin), origin.first_id]
