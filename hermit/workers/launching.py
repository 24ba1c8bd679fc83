"""Putting together a supervisor's orders for one claimed card."""

from dataclasses import replace

from hermit.model.card import SCRATCH, Entry
from hermit.model.errors import Refusal
from hermit.model.launch import Launch
from hermit.model.session import Session
from hermit.store.survey import Survey
from hermit.supervisor.programs import python_command
from hermit.workers import environment, workspaces
from hermit.workers.brief import brief_for
from hermit.workers.invocation import check_program, invocation_of


def launch_for(survey: Survey, entry: Entry, session: Session) -> Launch:
    """Raises `Refusal` if the worker cannot be started."""
    home, board, card = survey.home, survey.board, entry.card
    profile, config = board.profiles[session.profile], board.config
    secrets, problems = environment.read_secrets(home)
    if problems:
        # Its values could not be kept out of the history.
        raise Refusal(str(problems[0]))
    env = environment.worker_environment(home, profile, secrets)
    check_program(session.profile, profile, env["PATH"])
    workspace = workspaces.prepare(home, board, entry)
    environment.put_hermit_on_path(home)

    folder = home.session_folder(session.id)
    folder.mkdir(mode=0o700, parents=True)
    brief, socket = folder / "brief.md", environment.socket_path(home, session.id)
    brief.write_bytes(brief_for(survey, entry, profile, workspace).encode(errors="replace"))
    env |= {
        "HERMIT_HOME": str(home.root),
        "HERMIT_CARD": entry.id,
        "HERMIT_SESSION": session.id,
        "HERMIT_SOCKET": str(socket),
        "HERMIT_BRIEF": str(brief),
    }
    command, env, model, agent = invocation_of(
        profile, card, card.model or profile.model, env, folder
    )

    in_scratch = board.workspace(card) == SCRATCH
    verify = card.verify or profile.verify
    return Launch(
        session=replace(session, workspace=str(workspace), model=model, verify=verify),
        kind=profile.kind,
        command=tuple(command),
        agent=agent,
        env=env,
        workspace=str(workspace),
        brief=str(brief),
        log=str(home.session_log(session.id)),
        socket=str(socket),
        artifacts=workspaces.artifacts_of(entry) if in_scratch else None,
        board_command=(*python_command("hermit.actions.worker_calls"), str(home.root)),
        private=str(home.private),
        secrets=environment.values_to_hide(profile, secrets),
        verify_timeout=config.verify_timeout,
        max_runtime=card.max_runtime or config.max_runtime,
        stale_after=config.stale_after,
        heartbeat_within=config.heartbeat_within,
        cost_left=board.cost_limit(card) - entry.tally.cost_usd,
    )
