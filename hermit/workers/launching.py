"""Putting together a supervisor's orders for one claimed card."""

from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from hermit.model.asking import asked_of
from hermit.model.card import SCRATCH, WORKTREE, Entry
from hermit.model.errors import Refusal
from hermit.model.events import Kind, Stage
from hermit.model.launch import Launch
from hermit.model.profile import Profile, WorkerKind
from hermit.model.session import Session
from hermit.store.survey import Survey
from hermit.supervisor.programs import python_command
from hermit.workers import distillation, environment, skills, workspaces, worktrees
from hermit.workers.brief import brief_for, joined
from hermit.workers.chatting import Turn
from hermit.workers.guarding import guarded
from hermit.workers.invocation import check_program, invocation_of
from hermit.workers.metering import metered
from hermit.workers.resuming import capsule, resumed
from hermit.workers.sandboxing import sandboxed


def launch_for(survey: Survey, entry: Entry, session: Session) -> Launch:
    """Raises `Refusal` if the worker cannot be started."""
    home, board, card = survey.home, survey.board, entry.card
    profile, config = _profile(survey, entry, session), board.config
    secrets, problems = environment.read_secrets(home)
    if problems:
        # Its values could not be kept out of the history.
        raise Refusal(str(problems[0]))
    env = environment.worker_environment(home, profile, secrets)
    confined_as = profile  # a landing runs the worker's code too
    if session.stage is Stage.LAND:
        profile = Profile(kind=WorkerKind.SHELL, env=profile.env, pass_env=profile.pass_env)
    check_program(session.profile, profile, env["PATH"])
    place, worktree = board.workspace(card), None
    turn = Turn(survey, entry) if entry.is_chat else None
    if turn:
        workspace = turn.workspace
        workspace.mkdir(parents=True, exist_ok=True)
    elif place == WORKTREE or session.stage is Stage.LAND:
        worktree = worktrees.orders_for(survey, entry)
        workspace = Path(worktree.folder) / worktree.prefix
        session = replace(session, branch=worktree.branch.name, base=worktree.base)
    else:
        workspace = workspaces.prepare(home, board, entry)
    environment.put_hermit_on_path(home)

    if card.plan_for:
        survey.cards.load(survey.cards.ids)
    asked = asked_of(board, entry, session.stage)
    is_work = session.stage is Stage.WORK and asked is None
    workshop = board.workshop(card)
    # A worker that only reads answers for no default check.
    verify = card.verify if card.delivers else workshop.verify
    verify = None if session.stage is Stage.REVIEW else verify
    session = replace(session, workspace=str(workspace), verify=verify)
    if is_work:
        session = replace(session, skills=card.skills, sent_back=_rejection(entry))

    folder = home.session_folder(session.id)
    folder.mkdir(mode=0o700, parents=True)
    brief, socket = folder / "brief.md", environment.socket_path(home, session.id)
    told = turn.brief(profile) if turn else brief_for(survey, entry, profile, session)
    chat = distillation.chat_for(survey, entry)
    loads_no_skills = profile.kind in (WorkerKind.CODEX, WorkerKind.COMMAND)
    listed = skills.catalog(home) if loads_no_skills else ""
    told = joined(told.rstrip(), {"Skills": listed, "The chat": chat})
    brief.write_bytes(told.encode(errors="replace"))
    env |= {
        "HERMIT_HOME": str(home.root),
        "HERMIT_CARD": entry.id,
        "HERMIT_SESSION": session.id,
        "HERMIT_SOCKET": str(socket),
        "HERMIT_BRIEF": str(brief),
    }
    model = card.model if session.profile == board.assignee(card) else None
    is_claude = profile.kind is WorkerKind.CLAUDE
    bare = (
        replace(profile, tools=()) if is_claude and asked and asked.shape.needs_no_tools else None
    )
    model = model or profile.model
    command, env, model, agent = invocation_of(bare or profile, card, model, env, folder)
    command += skills.plugin_arguments(home, folder) if is_claude and not bare else []

    launch = Launch(
        session=replace(session, model=model),
        kind=profile.kind,
        command=tuple(command),
        agent=agent,
        env=env,
        workspace=str(workspace),
        worktree=worktree,
        asked=asked,
        may_remember=bool(chat),
        expect=card.expect if session.stage is Stage.WORK else (),
        quality_gate=workshop.quality_gate if is_work and profile.kind.is_agent else None,
        brief=str(brief),
        log=str(home.session_log(session.id)),
        socket=str(socket),
        artifacts=workspaces.artifacts_of(entry)
        if place == SCRATCH and session.stage is Stage.WORK
        else None,
        board_command=(*python_command("hermit.actions.worker_calls"), str(home.root)),
        private=str(home.private),
        secrets=environment.values_to_hide(profile, secrets),
        verify_timeout=config.verify_timeout,
        max_runtime=card.max_runtime or config.max_runtime,
        stale_after=config.stale_after,
        heartbeat_within=config.heartbeat_within,
        cost_left=board.cost_limit(card) - entry.tally.cost_usd,
    )
    if turn:
        launch = turn.orders(launch)
    elif profile.kind.is_agent:
        again = f"This is your brief as it now stands.\n\n{told}"
        launch = resumed(replace(launch, capsule=capsule(entry)), survey, entry, again)
    launch = guarded(metered(launch, survey), survey, profile)
    return sandboxed(launch, survey, confined_as)


def _profile(survey: Survey, entry: Entry, session: Session) -> Profile:
    """A landing has no worker. Its check gets the variables that the card's own had."""
    board = survey.board
    name = board.assignee(entry.card) if session.stage is Stage.LAND else session.profile
    return board.profiles.get(name) or Profile(kind=WorkerKind.SHELL)


def _rejection(entry: Entry) -> str | None:
    """Only for the first session after it."""
    since = takewhile(lambda event: event.event is not Kind.CLAIMED, reversed(entry.card.log))
    return next((event.text for event in since if event.event is Kind.REJECTED), None)
