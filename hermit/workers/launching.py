"""Putting together a supervisor's orders for one claimed card."""

from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from hermit.agents.base import adapter_if_agent
from hermit.model.cards.branches import WorktreeOrders
from hermit.model.cards.card import DISTILLATION, SCRATCH, WORKTREE, Entry
from hermit.model.cards.events import EventType, Stage
from hermit.model.errors import Refusal
from hermit.model.sessions.answers import ExpectedAnswer
from hermit.model.sessions.expected_answer import asked_of
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Session
from hermit.model.settings.profile import Inherited, Profile, WorkerKind
from hermit.store.scan.home_state import HomeState
from hermit.system.programs import python_command
from hermit.workers import environment, skills, workspaces, worktrees
from hermit.workers.briefs import distillation
from hermit.workers.briefs.brief import brief_for, joined
from hermit.workers.budget_orders import metered
from hermit.workers.chat_orders import Turn
from hermit.workers.guard_orders import guarded
from hermit.workers.invocation import (
    agent_orders,
    check_program,
    invocation_of,
    model_of,
    program_of,
)
from hermit.workers.remote_orders import for_cluster
from hermit.workers.resuming import capsule, finishing, resumed
from hermit.workers.sandbox.card_access import profile_for_card
from hermit.workers.sandbox.sandbox_orders import home_paths, sandboxed
from hermit.workers.secrets import secrets_of_card


def launch_for(state: HomeState, entry: Entry, session: Session) -> Launch:
    """Return all that a supervisor needs to run a session, and write the files that it names.

    Raises `Refusal` if the worker cannot be started.
    """
    card_profile = _profile(state, entry, session)
    env = _environment(state, card_profile)
    profile = _as_started(card_profile, session)
    check_program(session.profile, profile, env["PATH"])
    turn = Turn(state, entry) if entry.is_chat else None
    chat = distillation.chat_for(state, entry)

    launch = _in_its_workspace(state, entry, session, profile, turn, env, reads_chat=bool(chat))
    brief = _write_brief(launch, state, entry, profile, turn, chat)
    without_tools = _without_tools(profile, launch.asked)
    worker, with_skills = without_tools or profile, without_tools is None
    launch = _with_command(launch, state, entry, worker, with_skills=with_skills)
    launch = turn.orders(launch) if turn else _after_earlier_sessions(launch, state, entry, brief)
    launch = guarded(metered(launch, state), state, profile)

    mode = card_profile.sandbox_under(state.board.config)
    if profile.cluster:
        return for_cluster(launch, state, entry, worker, mode, with_skills=with_skills)
    # A landing runs the worker's code too, so it is confined as the worker was.
    return sandboxed(launch, home_paths(state), profile_for_card(state, entry, card_profile), mode)


def _environment(state: HomeState, profile: Profile) -> dict[str, str]:
    secrets, problems = environment.read_secrets(state.home)
    if problems:
        # Its values could not be kept out of the history.
        raise Refusal(str(problems[0]))
    return environment.worker_environment(state.home, profile, secrets)


def _as_started(profile: Profile, session: Session) -> Profile:
    """Return the profile, or for a landing, which runs only commands, a shell version of it."""
    if session.stage is Stage.LAND:
        return replace(profile, kind=WorkerKind.SHELL, command=(), model=None)
    return profile


def _in_its_workspace(
    state: HomeState,
    entry: Entry,
    session: Session,
    profile: Profile,
    turn: Turn | None,
    env: dict[str, str],
    *,
    reads_chat: bool,
) -> Launch:
    """Prepare the session's folders, and return orders that have its places, checks and limits."""
    home, board, card, config = state.home, state.board, entry.card, state.board.config
    workspace, worktree = _workspace(state, entry, session, turn)
    if worktree:
        session = replace(session, branch=worktree.branch.name, base=worktree.base)
    environment.put_hermit_on_path(home)
    if card.plan_for:
        state.cards.load(state.cards.ids)
    asked = asked_of(board, entry, session.stage)
    is_work_stage = session.stage is Stage.WORK
    is_work = is_work_stage and asked is None and entry.source != DISTILLATION
    session = replace(session, workspace=str(workspace), verify=_check(state, entry, session))
    if is_work:
        session = replace(session, skills=card.skills, sent_back=_rejection(entry))
    folder = home.session_folder(session.id)
    folder.mkdir(mode=0o700, parents=True)
    brief, socket = folder / "brief.md", environment.socket_path(home.outside, session.id)
    # Notes that a reader of the chat leaves lying about must not be committed.
    keeps_files = board.workspace(card) == SCRATCH and is_work_stage and not reads_chat
    gate = board.workshop(card).quality_gate
    return Launch(
        session=session,
        kind=profile.kind,
        command=(program_of(profile),),
        permission_mode=profile.permission_mode,
        env=env | environment.of_session(session, home.root, socket, brief),
        workspace=str(workspace),
        worktree=worktree,
        asked=asked,
        may_remember=reads_chat,
        expect=card.expect if is_work_stage else (),
        quality_gate=gate if is_work and profile.kind.is_agent else None,
        brief=str(brief),
        log=str(home.session_log(session.id)),
        socket=str(socket),
        artifacts=workspaces.artifacts_of(entry) if keeps_files else None,
        board_command=(*python_command("hermit.actions.worker_calls"), str(home.root)),
        private=str(home.private),
        secrets=tuple(secrets_of_card(state, entry, profile)),
        verify_timeout=config.verify_timeout,
        max_runtime=card.max_runtime or config.max_runtime,
        stale_after=config.stale_after,
        heartbeat_within=config.heartbeat_within,
        cost_left=board.cost_limit(card) - entry.tally.cost_usd,
    )


def _write_brief(
    launch: Launch, state: HomeState, entry: Entry, profile: Profile, turn: Turn | None, chat: str
) -> str:
    """Write the session's brief to its file, and return the text."""
    text = turn.brief(profile) if turn else brief_for(state, entry, profile, launch.session)
    text = joined(text.rstrip(), {"Skills": skills.catalog(state, profile), "The chat": chat})
    Path(launch.brief).write_bytes(text.encode(errors="replace"))
    return text


def _with_command(
    launch: Launch, state: HomeState, entry: Entry, profile: Profile, *, with_skills: bool
) -> Launch:
    """Add the worker's model, tools and command line. On a cluster, the node makes the last."""
    card, session = entry.card, launch.session
    model = model_of(profile, card.model if session.profile == state.board.assignee(card) else None)
    if not profile.cluster:
        folder = state.home.session_folder(session.id)
        command, env = invocation_of(profile, card.run, model, launch.env, folder)
        command += skills.plugin_arguments(state, profile, folder) if with_skills else []
        launch = replace(launch, command=tuple(command), env=env)
    session = replace(session, model=model)
    return replace(launch, session=session, agent=agent_orders(profile, model), tools=profile.tools)


def _after_earlier_sessions(launch: Launch, state: HomeState, entry: Entry, brief: str) -> Launch:
    """Go on with an earlier session's conversation, or with its completed work, if there is one."""
    if launch.kind.is_agent:
        saved = " What you had left uncommitted has been committed." if launch.worktree else ""
        again = f"This is your brief as it now stands. Its other sections still hold.{saved}"
        launch = replace(launch, capsule=capsule(entry))
        launch = resumed(launch, state, entry, f"{again}\n\n{brief}")
    return finishing(launch, state, entry)


def _profile(state: HomeState, entry: Entry, session: Session) -> Profile:
    """A landing has no worker. Its check gets the variables that the card's own had."""
    board = state.board
    name = board.assignee(entry.card) if session.stage is Stage.LAND else session.profile
    return board.profiles.get(name) or Profile(kind=WorkerKind.SHELL)


def _workspace(
    state: HomeState, entry: Entry, session: Session, turn: Turn | None
) -> tuple[Path, WorktreeOrders | None]:
    if turn:
        turn.workspace.mkdir(parents=True, exist_ok=True)
        return turn.workspace, None
    if state.board.workspace(entry.card) == WORKTREE or session.stage is Stage.LAND:
        worktree = worktrees.orders_for(state, entry)
        return Path(worktree.folder) / worktree.prefix, worktree
    return workspaces.prepare(state.home, state.board, entry), None


def _check(state: HomeState, entry: Entry, session: Session) -> str | None:
    """A worker that changes no code answers for no default check."""
    if session.stage is Stage.REVIEW:
        return None
    if entry.card.delivers or entry.source == DISTILLATION:
        return entry.card.verify
    return state.board.workshop(entry.card).verify


def _without_tools(profile: Profile, asked: ExpectedAnswer | None) -> Profile | None:
    """For a session whose brief holds all that it is to go by."""
    if asked is None or not asked.shape.needs_no_tools:
        return None
    inherit = tuple(each for each in profile.inherit if each is not Inherited.MCP_SERVERS)
    adapter = adapter_if_agent(profile.kind)
    tools = () if adapter and adapter.limits_tools else profile.tools
    return replace(profile, tools=tools, mcp_servers={}, inherit=inherit)


def _rejection(entry: Entry) -> str | None:
    """Only for the first session after it."""
    since = takewhile(lambda event: event.event is not EventType.CLAIMED, reversed(entry.card.log))
    return next((event.text for event in since if event.event is EventType.REJECTED), None)
