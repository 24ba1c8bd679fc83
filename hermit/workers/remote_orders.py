"""Builds the home's part of the launch for a session on a cluster.

The node adds the rest, in `cluster/node/launching.py`.
"""

from dataclasses import replace

from hermit.agents.base import adapter_if_agent
from hermit.model.cards.card import SCRATCH, Entry
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.remote_orders import RemoteOrders
from hermit.model.settings.profile import Profile, WorkerKind
from hermit.model.settings.sandbox import SandboxMode
from hermit.store.attachment_paths import attachments_folder
from hermit.store.scan.home_state import HomeState
from hermit.workers import environment, skills
from hermit.workers.sandbox.card_access import profile_for_card
from hermit.workers.sandbox.sandbox_orders import home_paths

_PAGES = "state/knowledge/compiled"


def for_cluster(
    launch: Launch,
    state: HomeState,
    entry: Entry,
    profile: Profile,
    sandbox: SandboxMode,
    *,
    with_skills: bool,
) -> Launch:
    """Return the launch with what a node needs: the profile, sandbox rules and files to copy."""
    profile = profile_for_card(state, entry, replace(profile, sandbox=sandbox))
    assert profile.cluster
    home, board = state.home, state.board
    secrets, _ = environment.read_secrets(home)
    carried = [*launch.parents.values(), attachments_folder(entry)]
    copies = None
    if profile.kind is not WorkerKind.SHELL:
        carried.append(_PAGES)
        if with_skills:
            copies = skills.copy_for_session(state, home.session_folder(launch.session.id))
    chosen = environment.profile_variables(profile, secrets)
    adapter = adapter_if_agent(profile.agent_name)
    of_home = home_paths(state, board.project_of(entry.card))
    orders = RemoteOrders(
        cluster=profile.cluster,
        profile=replace(profile, env=chosen, pass_env=(), launcher=None),
        run=entry.card.run,
        sandbox=sandbox,
        walls=of_home.rules(()),
        deny=tuple(adapter.deny_rules(launch.env)) if adapter else (),
        skills=str(copies) if copies else None,
        home=str(home.root),
        home_name=home.outside.name,
        project=of_home.project,
        is_scratch=entry.is_chat or board.workspace(entry.card) == SCRATCH,
        carried=tuple(carried),
        conversation=_last_conversation(launch, state),
    )
    return replace(launch, remote=orders, env=environment.ray_variables(secrets))


def _last_conversation(launch: Launch, state: HomeState) -> str | None:
    """Return the folder of the session whose transcripts this one resumes, if any.

    A session that never got a node has no transcripts, so the one before it is used.
    """
    earlier = state.ended_session(launch.session.resumes) if launch.session.resumes else None
    while earlier and earlier.resumes and not earlier.node:
        earlier = state.ended_session(earlier.resumes)
    return str(state.home.session_folder(earlier.id)) if earlier else None
