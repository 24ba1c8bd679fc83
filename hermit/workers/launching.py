"""Putting together a supervisor's orders for one claimed card."""

from dataclasses import replace
from itertools import takewhile
from pathlib import Path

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
    """Raises `Refusal` if the worker cannot be started."""
    home, board, card = state.home, state.board, entry.card
    profile, config = _profile(state, entry, session), board.config
    secrets, problems = environment.read_secrets(home)
    if problems:
        # Its values could not be kept out of the history.
        raise Refusal(str(problems[0]))
    env = environment.worker_environment(home, profile, secrets)
    confined_as = profile  # a landing runs the worker's code too
    if session.stage is Stage.LAND:
        profile = replace(profile, kind=WorkerKind.SHELL, command=(), model=None)
    check_program(session.profile, profile, env["PATH"])
    turn = Turn(state, entry) if entry.is_chat else None
    workspace, worktree = _site(state, entry, session, turn)
    if worktree:
        session = replace(session, branch=worktree.branch.name, base=worktree.base)
    environment.put_hermit_on_path(home)

    if card.plan_for:
        state.cards.load(state.cards.ids)
    asked = asked_of(board, entry, session.stage)
    is_work = session.stage is Stage.WORK and asked is None and entry.source != DISTILLATION
    session = replace(session, workspace=str(workspace), verify=_check(state, entry, session))
    if is_work:
        session = replace(session, skills=card.skills, sent_back=_rejection(entry))

    folder = home.session_folder(session.id)
    folder.mkdir(mode=0o700, parents=True)
    brief, socket = folder / "brief.md", environment.socket_path(home.outside, session.id)
    told = turn.brief(profile) if turn else brief_for(state, entry, profile, session)
    chat = distillation.chat_for(state, entry)
    told = joined(told.rstrip(), {"Skills": skills.catalog(state, profile), "The chat": chat})
    brief.write_bytes(told.encode(errors="replace"))
    env |= environment.of_session(session, home.root, socket, brief)
    model = model_of(profile, card.model if session.profile == board.assignee(card) else None)
    bare = _without_tools(profile, asked)
    command = [program_of(profile)]  # on a cluster, the node makes the rest
    if not profile.cluster:
        command, env = invocation_of(bare or profile, card.run, model, env, folder)
        command += [] if bare else skills.plugin_arguments(state, profile, folder)
    # Notes that a reader of the chat leaves lying about must not be committed.
    keeps_files = board.workspace(card) == SCRATCH and session.stage is Stage.WORK and not chat
    gate = board.workshop(card).quality_gate

    launch = Launch(
        session=replace(session, model=model),
        kind=profile.kind,
        command=tuple(command),
        agent=agent_orders(profile, model),
        tools=(bare or profile).tools,
        permission_mode=profile.permission_mode,
        env=env,
        workspace=str(workspace),
        worktree=worktree,
        asked=asked,
        may_remember=bool(chat),
        expect=card.expect if session.stage is Stage.WORK else (),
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
    if turn:
        launch = turn.orders(launch)
    elif profile.kind.is_agent:
        saved = " What you had left uncommitted has been committed." if worktree else ""
        again = f"This is your brief as it now stands. Its other sections still hold.{saved}"
        again += f"\n\n{told}"
        launch = resumed(replace(launch, capsule=capsule(entry)), state, entry, again)
    launch = launch if turn else finishing(launch, state, entry)
    launch = guarded(metered(launch, state), state, profile)
    mode = confined_as.sandbox_under(config)
    if profile.cluster:
        return for_cluster(launch, state, entry, bare or profile, mode, with_skills=not bare)
    return sandboxed(launch, home_paths(state), profile_for_card(state, entry, confined_as), mode)


def _profile(state: HomeState, entry: Entry, session: Session) -> Profile:
    """A landing has no worker. Its check gets the variables that the card's own had."""
    board = state.board
    name = board.assignee(entry.card) if session.stage is Stage.LAND else session.profile
    return board.profiles.get(name) or Profile(kind=WorkerKind.SHELL)


def _site(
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
    tools = () if profile.kind is WorkerKind.CLAUDE else profile.tools
    return replace(profile, tools=tools, mcp_servers={}, inherit=inherit)


def _rejection(entry: Entry) -> str | None:
    """Only for the first session after it."""
    since = takewhile(lambda event: event.event is not EventType.CLAIMED, reversed(entry.card.log))
    return next((event.text for event in since if event.event is EventType.REJECTED), None)
