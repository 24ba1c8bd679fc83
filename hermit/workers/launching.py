"""Builds the launch for a claimed card: everything that its supervisor needs to run it."""

from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from hermit.agents.base import adapter_if_agent, adapter_of
from hermit.model.cards.branches import WorktreeOrders
from hermit.model.cards.card import DISTILLATION, SCRATCH, WORKTREE, Entry
from hermit.model.cards.events import EventType, Stage
from hermit.model.errors import Refusal
from hermit.model.flows.parameters import named_by_commands
from hermit.model.proposals.corrections import sends_work_back
from hermit.model.rules.routing import model_for
from hermit.model.sessions.answers import ExpectedAnswer
from hermit.model.sessions.expected_answer import answer_expected_of
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Session
from hermit.model.settings.profile import Inherited, Profile, WorkerKind
from hermit.model.settings.sandbox import NetworkMode
from hermit.store.scan.home_state import HomeState
from hermit.system.display import shown
from hermit.system.programs import python_command
from hermit.workers import environment, parent_files, skills, workspaces, worktrees
from hermit.workers.briefs import distillation, reflection
from hermit.workers.briefs.brief import Brief, brief_for, join_sections
from hermit.workers.budget_orders import with_pauses_and_budget
from hermit.workers.chat_orders import TurnOrders
from hermit.workers.guard_orders import with_guard
from hermit.workers.invocation import (
    agent_orders,
    check_program,
    invocation_of,
    program_of,
    with_system_prompt,
)
from hermit.workers.remote_orders import for_cluster
from hermit.workers.resuming import card_reminder, with_completed_work, with_resumption
from hermit.workers.sandbox.card_access import profile_for_card
from hermit.workers.sandbox.sandbox_orders import home_paths, sandboxed
from hermit.workers.secrets import secrets_of_card


def launch_for(state: HomeState, entry: Entry, session: Session) -> Launch:
    """Return all that a supervisor needs to run a session, and write the files that it names.

    Raises `Refusal` if the worker cannot be started.
    """
    card_profile = environment.in_zone(_profile(state, entry, session), state.board.config)
    env = _environment(state, card_profile)
    profile = _profile_for_stage(card_profile, entry, session)
    check_program(session.profile, profile, env["PATH"])
    turn = TurnOrders(state, entry) if entry.is_chat else None
    chat = distillation.chat_for(state, entry) or reflection.chat_for(state, entry)

    launch = _base_launch(state, entry, session, profile, turn, env, reads_chat=bool(chat))
    brief = _write_brief(launch, state, entry, profile, turn, chat)
    without_tools = _without_tools(profile, launch.asked)
    worker, with_skills = without_tools or profile, without_tools is None
    launch = _with_command(launch, state, entry, worker, with_skills=with_skills)
    if turn:
        launch = turn.orders(launch)
    else:
        launch = with_system_prompt(launch, profile, brief.shared)
        launch = _after_earlier_sessions(launch, state, entry, brief.text)
    launch = _with_redacted_prompts(launch)
    _bring_conversation(launch, state, profile)
    launch = with_guard(with_pauses_and_budget(launch, state), state, profile)

    mode = card_profile.sandbox_under(state.board.config)
    if profile.cluster:
        return for_cluster(launch, state, entry, worker, mode, with_skills=with_skills)
    # A landing runs the worker's code too, so it is confined as the worker was.
    of_home = home_paths(state, state.board.project_of(entry.card))
    return sandboxed(launch, of_home, profile_for_card(state, entry, card_profile), mode)


def _environment(state: HomeState, profile: Profile) -> dict[str, str]:
    secrets, problems = environment.read_secrets(state.home)
    if problems:
        # A secret that cannot be read cannot be kept out of the git history.
        raise Refusal(str(problems[0]))
    return environment.worker_environment(state.home, profile, secrets)


def _profile_for_stage(profile: Profile, entry: Entry, session: Session) -> Profile:
    """Return the profile as this stage uses it.

    The work itself has the card's `effort`. A landing runs only commands, so it gets a shell.
    """
    if session.stage is Stage.LAND:
        return replace(profile, kind=WorkerKind.SHELL, command=(), model=None)
    if session.stage is Stage.WORK and entry.card.effort:
        return replace(profile, effort=entry.card.effort)
    return profile


def _base_launch(
    state: HomeState,
    entry: Entry,
    session: Session,
    profile: Profile,
    turn: TurnOrders | None,
    env: dict[str, str],
    *,
    reads_chat: bool,
) -> Launch:
    """Create the session's folders, and return a first launch with paths, checks and limits."""
    home, board, card, config = state.home, state.board, entry.card, state.board.config
    workspace, worktree = _workspace(state, entry, session, turn)
    if worktree:
        session = replace(session, branch=worktree.branch.name, base=worktree.base)
    environment.put_hermit_on_path(home)
    if card.plan_for:
        state.cards.load(state.cards.ids)
    asked = answer_expected_of(board, entry, session.stage)
    is_work_stage = session.stage is Stage.WORK
    is_work = is_work_stage and asked is None and entry.source != DISTILLATION
    session = replace(
        session, workspace=str(workspace), verify=_verify_command(state, entry, session)
    )
    if is_work:
        session = replace(session, skills=card.skills, sent_back=_rejection(entry))
        session = replace(session, remarks=tuple(skills.missing(state, card.skills)))
    folder = home.session_folder(session.id)
    folder.mkdir(mode=0o700, parents=True)
    brief, socket = folder / "brief.md", environment.socket_path(home.outside, session.id)
    # Files left by a worker that has read the chat may quote it, so they are not committed.
    keeps_files = board.workspace(card) == SCRATCH and is_work_stage and not reads_chat
    gate = board.workspace_settings(card).quality_gate
    parents = parent_files.artifact_folders(state, entry)
    env = env | parent_files.link_folders(folder, home.root, parents)
    return Launch(
        session=session,
        kind=profile.kind,
        command=(program_of(profile),),
        permission_mode=profile.permission_mode,
        env=env | environment.session_variables(session, home.root, socket, brief),
        workspace=str(workspace),
        worktree=worktree,
        asked=asked and replace(asked, reads_chat=reads_chat),
        may_remember=reads_chat and entry.source == DISTILLATION,
        expect=card.expect if is_work_stage else (),
        targets=card.targets if is_work_stage else (),
        parents=parents,
        params=named_by_commands(card),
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
    launch: Launch,
    state: HomeState,
    entry: Entry,
    profile: Profile,
    turn: TurnOrders | None,
    chat: str,
) -> Brief:
    """Write the session's brief to its file, without secrets, and return it."""
    brief = Brief(turn.brief(profile)) if turn else brief_for(state, entry, profile, launch.session)
    sections = {
        "Skills": skills.catalog(state, profile, entry.card.skills),
        "The tool calls": reflection.calls_for(state, entry),
        "The chat": chat,
    }
    text = shown(join_sections(brief.text.rstrip(), sections))
    Path(launch.brief).write_bytes(text.encode(errors="replace"))
    return Brief(text, shown(brief.shared))


def _with_command(
    launch: Launch, state: HomeState, entry: Entry, profile: Profile, *, with_skills: bool
) -> Launch:
    """Add the worker's model, tools and command line to a launch.

    On a cluster, the node builds the command line itself.
    """
    card, session = entry.card, launch.session
    model = None if session.stage is Stage.LAND else model_for(state.board, entry, session.profile)
    if not profile.cluster:
        folder = state.home.session_folder(session.id)
        command, env = invocation_of(profile, card.run, model, launch.env, folder)
        command += skills.plugin_arguments(state, profile, folder) if with_skills else []
        launch = replace(launch, command=tuple(command), env=env)
    agent = agent_orders(profile, model, launch.env)
    if agent and not (card.max_runtime or profile.is_free):
        agent = replace(agent, uncapped_runtime=state.board.config.max_uncapped_runtime)
    session = replace(session, model=model, effort=profile.effort if agent else None)
    return replace(launch, session=session, agent=agent, tools=profile.tools)


def _after_earlier_sessions(launch: Launch, state: HomeState, entry: Entry, brief: str) -> Launch:
    """Make a launch resume an earlier session's conversation or completed work, if it can."""
    if launch.kind.is_agent:
        saved = " What you had left uncommitted has been committed." if launch.worktree else ""
        again = f"This is your brief as it now stands. Its other sections still hold.{saved}"
        launch = replace(launch, capsule=card_reminder(entry))
        launch = with_resumption(launch, state, entry, f"{again}\n\n{brief}")
    return with_completed_work(launch, state, entry)


def _bring_conversation(launch: Launch, state: HomeState, profile: Profile) -> None:
    """Copy the conversation that a session resumes, for an agent that keeps it with the session."""
    session, folder_of = launch.session, state.home.session_folder
    if launch.agent and session.resumes and not profile.cluster:
        adapter_of(profile).bring_conversation(folder_of(session.resumes), folder_of(session.id))


def _with_redacted_prompts(launch: Launch) -> Launch:
    """Redact what an agent is told besides its brief. A card may be older than a secret in it."""
    resumption, capsule = launch.resumption, launch.capsule
    return replace(
        launch, resumption=resumption and shown(resumption), capsule=capsule and shown(capsule)
    )


def _profile(state: HomeState, entry: Entry, session: Session) -> Profile:
    """Return the profile that a session runs with.

    A landing has no worker. It uses the profile of the card's assignee, so that its check gets the
    same variables as the card's own check does.
    """
    board = state.board
    name = board.assignee(entry.card) if session.stage is Stage.LAND else session.profile
    profile = board.profiles.get(name) or Profile(kind=WorkerKind.SHELL)
    if session.instead_of and not (profile.network or board.config.network):
        # The workspace may hold what the card's own profile was given, so its default applies.
        own = board.profiles[session.instead_of]
        if own.network_under(board.config, has_files=False) is NetworkMode.LISTED:
            return replace(profile, network=NetworkMode.LISTED)
    return profile


def _workspace(
    state: HomeState, entry: Entry, session: Session, turn: TurnOrders | None
) -> tuple[Path, WorktreeOrders | None]:
    """Return the directory that the worker runs in, and the orders for its worktree, if any."""
    if turn:
        turn.workspace.mkdir(parents=True, exist_ok=True)
        return turn.workspace, None
    if state.board.workspace(entry.card) == WORKTREE or session.stage is Stage.LAND:
        worktree = worktrees.orders_for(state, entry)
        return Path(worktree.folder) / worktree.prefix, worktree
    if entry.tally.follow_up and state.board.workspace(entry.card) == SCRATCH:
        workspaces.restore_scratch(state, entry)
    return workspaces.prepare(state.home, state.board, entry), None


def _verify_command(state: HomeState, entry: Entry, session: Session) -> str | None:
    """Return the `verify` command for a session, if it has one.

    A review has none. A card that changes no code gets only its own command, and not a default one.
    A card that fixes a failing test, and has no `verify`, gets that test's command.
    """
    if session.stage is Stage.REVIEW:
        return None
    if entry.card.delivers or entry.source == DISTILLATION:
        return entry.card.verify
    verify = state.board.workspace_settings(entry.card).verify
    return verify or next((t.command for t in worktrees.failing_tests_before(state, entry)), None)


def _without_tools(profile: Profile, asked: ExpectedAnswer | None) -> Profile | None:
    """Return the profile stripped of tools if the answer needs only the brief, else None."""
    if asked is None or not asked.shape.needs_no_tools:
        return None
    inherit = tuple(each for each in profile.inherit if each is not Inherited.MCP_SERVERS)
    adapter = adapter_if_agent(profile.agent_name)
    tools = () if adapter and adapter.limits_tools else profile.tools
    return replace(profile, tools=tools, mcp_servers={}, inherit=inherit)


def _rejection(entry: Entry) -> str | None:
    """Return why the card's work was sent back, but only for the first session after that."""
    since = takewhile(lambda event: event.event is not EventType.CLAIMED, reversed(entry.card.log))
    return next((event.text for event in since if sends_work_back(event)), None)
