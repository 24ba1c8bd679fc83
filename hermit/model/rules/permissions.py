"""What may be done to the board without asking. This prevents accidents; it is no sandbox."""

from dataclasses import replace
from typing import Any

from hermit.model.board import Board
from hermit.model.cards.card import SCRATCH, WORKTREE, Card, Entry
from hermit.model.cards.events import FINISHED, HUMAN, QUEUED, EventType, Stage, Status
from hermit.model.cards.graph import path_up
from hermit.model.cards.powers import powers_of
from hermit.model.cards.tally import tally_of
from hermit.model.cards.workspace_settings import WorkspaceSettings, in_force
from hermit.model.settings.guard_rules import ALLOWING, DENYING
from hermit.model.settings.profile import DEFAULT_AGENT, Profile
from hermit.model.settings.safety import SafetySettings, guard_level, guard_rules
from hermit.model.settings.sandbox import NetworkMode, SandboxMode

_USUAL_AGENT = Profile(kind=DEFAULT_AGENT)
_LET_GO = "a pull or a reset let it go, and only an approval in this clone counts"
_WORDS = {"land": "`land`", "hooks": "`hooks: false`"}
_NEXT = {
    Stage.WORK: "a pull took it out of its review or its landing",
    Stage.REVIEW: "a pull sent it on to its review",
    Stage.LAND: "a pull asks to land it, and approving does that",
}


def may_assign(board: Board, creator: str) -> set[str]:
    profile = board.profiles.get(creator)
    if profile and profile.may_assign is not None:
        return {*profile.may_assign, HUMAN}
    return _held_no_less(board, profile or _USUAL_AGENT) | {HUMAN}


def _pull_may_assign(board: Board) -> set[str]:
    """A pull has no profile, so it counts as an agent that has the config's settings."""
    default = board.config.default_profile
    usual = {default} if default in _agents(board) else set()
    return _held_no_less(board, _USUAL_AGENT) | usual | {HUMAN}


def _agents(board: Board) -> dict[str, Profile]:
    return {name: each for name, each in board.profiles.items() if each.kind.is_agent}


def _held_no_less(board: Board, creator: Profile) -> set[str]:
    """The agents through which the creator could do nothing that it may not do itself."""
    config = board.config
    return {
        name
        for name, each in _agents(board).items()
        if _is_guarded_no_less(each, creator, config)
        and _confinement(each, config) >= _confinement(creator, config)
        and _reaches_no_more(each, creator, config)
        and each.cluster_address == creator.cluster_address
    }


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
    modes = [None, *NetworkMode]
    own, theirs = (modes.index(each.network or config.network) for each in (creator, other))
    is_no_wider = theirs <= own or modes[theirs] is NetworkMode.LISTED
    has_all = modes[own] is NetworkMode.OPEN or set(other.hosts) <= {*creator.hosts, *config.hosts}
    return is_no_wider and has_all


def _confinement(profile: Profile, config: SafetySettings) -> int:
    return (SandboxMode.OFF, SandboxMode.AUTO, SandboxMode.ON).index(profile.sandbox_under(config))


def inheriting(board: Board, card: Card, origin: Entry) -> Card:
    """A new card, with what it leaves open filled in from the card that it comes from."""
    # What the origin has from its profile is written out only for a card that has another.
    same_profile = board.assignee(card) == board.assignee(origin.card)
    profile = None if same_profile else board.profiles.get(board.assignee(origin.card))
    workspace = card.workspace or origin.card.workspace or (profile.workspace if profile else None)
    card = replace(card, workspace=workspace)

    names = ["base", "landing", "hooks", "setup", "copy"]
    # Each scratch folder starts empty, so the origin's check would find nothing to check.
    if board.workspace(card) == board.workspace(origin.card) != SCRATCH:
        names.append("verify")
    workshop = in_force(card, origin.card, profile)
    inherited: dict[str, Any] = {name: getattr(workshop, name) for name in names}
    return replace(card, **inherited)


def needs_approval(board: Board, card: Card, origin: Entry, creator: str) -> str | None:
    """What a worker's new card brings that it did not inherit from the worker's own card."""
    inherited = {creator, board.assignee(origin.card), origin.card.reviewer or creator}
    brought = _brought(board, card, origin.card, may_assign(board, creator) | inherited)
    return f"{creator} created it with {brought}" if brought else None


def _brought(board: Board, card: Card, origin: Card | None, profiles: set[str]) -> str:
    """In words, the card's powers that are not the origin's, and its profiles beyond these."""
    given = (
        in_force(origin, board.profiles.get(board.assignee(origin)))
        if origin
        else WorkspaceSettings()
    )
    inherited = powers_of(given) | (origin.powers if origin else {})
    own = {name: text for name, text in card.powers.items() if text != inherited.get(name)}
    brought = [_WORDS.get(name, f"its own `{name}`") for name in own if _is_held_for(card, name)]
    directory = _named_directory(board, card)
    if directory and directory != (origin and board.workspace(origin)):
        brought.append("its own directory")
    roles = {"assignee": board.assignee(card), "reviewer": card.reviewer}
    brought += [f"the {role} {who}" for role, who in roles.items() if who and who not in profiles]
    return " and ".join(brought)


def _is_held_for(card: Card, power: str) -> bool:
    """Whether having this power at all is a reason to hold a card."""
    if power in ("base", "landing"):
        return card.land
    if power == "hooks":
        return not card.hooks
    return power not in ("workspace", "assignee", "review")  # these are judged by what they name


def _named_directory(board: Board, card: Card) -> str | None:
    return None if card.workspace in (None, SCRATCH, WORKTREE) else board.workspace(card)


def pull_needs_approval(
    board: Board, entry: Entry, known: Card | None, pulled: list[Card]
) -> str | None:
    """Why a card must wait after a pull, if it must.

    `known` is the card as this clone had it before, and `pulled` are the versions that arrived.
    Only the log of `known` can vouch for anything.
    """
    brought = _brought(board, entry.card, None, _pull_may_assign(board))
    if cause := _pulled_stage(entry, known):
        return f"{cause}; it has {brought}" if brought else cause
    if entry.status in FINISHED:
        return None
    if known and (cause := _pulled_change(entry, known, pulled, brings=bool(brought))):
        return f"{cause}; it has {brought}" if brought else cause
    if known is None and brought:
        return f"a pull brought it with {brought}"
    if entry.tally.awaits_approval and entry.status in QUEUED:
        return _LET_GO
    return None


def _pulled_stage(entry: Entry, known: Card | None) -> str | None:
    """An arriving log can say that the work is over, and that a review or a landing is next."""
    tally = tally_of(known.log if known else ())
    if entry.lands_next:
        was_due = (
            known is not None
            and Entry.of(entry.id, tally.folder or Status.TRIAGE, entry.path, known).lands_next
            and tally.branch == entry.tally.branch
            and not _differ(known, entry.card)
        )
        return None if was_due else _NEXT[Stage.LAND]
    if entry.status not in FINISHED and entry.tally.stage is not tally.stage:
        return _NEXT[entry.tally.stage]
    return None


def _pulled_change(entry: Entry, known: Card, pulled: list[Card], *, brings: bool) -> str | None:
    tally = tally_of(known.log)
    if tally.folder in FINISHED and brings:
        # A finished card is never held, so an earlier pull may have put anything into it.
        return "a pull reopened it"
    # If only the card as it is now differs, the operator made the change.
    changed = _differ(known, entry.card) and any(_differ(known, each) for each in pulled)
    if changed and (brings or was_ever_held(known)):
        return "a pull changed what it runs, or where"
    if tally.awaits_approval and (entry.status in QUEUED or not entry.tally.awaits_approval):
        return _LET_GO
    return None


def _differ(known: Card, card: Card) -> bool:
    # With `land`, the review is all that stands between the work and the branch.
    skips_review = card.land and bool(known.review) and not card.review
    return card.powers_digest != known.powers_digest or skips_review


def was_ever_held(card: Card) -> bool:
    return any(event.event is EventType.NEEDS_APPROVAL for event in card.log)


def may_delay(board: Board, entry: Entry, own: Entry) -> bool:
    """Whether the worker of `own` may give this card a parent. Other work is the operator's."""
    same_root = lineage_under(entry)[0] == lineage_under(own)[0]
    return same_root or path_up(board, entry.id, own.id) is not None


def lineage(entry: Entry) -> list[str]:
    """The cards whose workers led to this one, from the operator's own card down."""
    created = entry.tally.created
    if created is None or not entry.is_by_worker or not created.source:
        return []
    return created.source.split("/")


def lineage_under(origin: Entry) -> list[str]:
    """The lineage of a card that this card's worker creates. A rename does not change it."""
    return [*lineage(origin), origin.first_id]
