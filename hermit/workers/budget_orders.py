"""A session's orders for what stops it in its run: a pause, and the budget."""

from dataclasses import replace

from hermit.model.sessions.launch import Launch
from hermit.model.settings.profile import WorkerKind
from hermit.store.layout import PAUSES, FileRole, place_of
from hermit.store.local.spending import purse_of
from hermit.store.scan.home_state import HomeState
from hermit.supervisor.stop_conditions import pause_files
from hermit.workers.accounts import pays_by_use


def metered(launch: Launch, survey: HomeState) -> Launch:
    if launch.kind is WorkerKind.SHELL:
        return launch
    folder = str(survey.home.root / PAUSES)
    files = pause_files(folder).items()
    spent = {name: stamp for name, stamp in files if _holds_nothing(survey, f"{PAUSES}/{name}")}
    launch = replace(launch, pauses=folder, spent_pauses=spent)
    if launch.agent is None:
        return launch
    agent = launch.agent
    if launch.kind is WorkerKind.CLAUDE:
        from hermit.agents.price_list import anthropic_prices  # slow to import

        agent = replace(agent, prices=anthropic_prices())
    is_local = not survey.board.profiles[launch.session.profile].cluster
    by_use = pays_by_use(launch.kind, launch.env, is_local=is_local)
    session = replace(launch.session, pays_by_use=by_use)
    return replace(launch, session=session, agent=agent, purse=purse_of(survey))


def _holds_nothing(survey: HomeState, path: str) -> bool:
    """The plan found no pause in force, but a file may have come or changed since."""
    if place_of(path).role is not FileRole.PAUSE:
        return True
    surveyed, present = survey.snapshot.files.get(path), survey.index.scanner.look(path)
    return surveyed is not None and present is not None and surveyed.version == present.version
