"""A session's orders for what stops it in its run: a pause, and the budget."""

from dataclasses import replace

from hermit.agents.accounts import pays_by_use
from hermit.model.sessions.launch import Launch
from hermit.model.settings.profile import WorkerKind
from hermit.store.layout import PAUSES, FileRole, place_of
from hermit.store.local.spending import budget_state_of
from hermit.store.scan.home_state import HomeState
from hermit.supervisor.stop_conditions import pause_files


def metered(launch: Launch, state: HomeState) -> Launch:
    if launch.kind is WorkerKind.SHELL:
        return launch
    folder = str(state.home.root / PAUSES)
    files = pause_files(folder).items()
    spent = {name: stamp for name, stamp in files if _holds_nothing(state, f"{PAUSES}/{name}")}
    launch = replace(launch, pauses=folder, spent_pauses=spent)
    if launch.agent is None:
        return launch
    is_local = not state.board.profiles[launch.session.profile].cluster
    by_use = pays_by_use(launch.kind, launch.env, is_local=is_local)
    session = replace(launch.session, pays_by_use=by_use)
    return replace(launch, session=session, budget_state=budget_state_of(state))


def _holds_nothing(state: HomeState, path: str) -> bool:
    """The plan found no pause in force, but a file may have come or changed since."""
    if place_of(path).role is not FileRole.PAUSE:
        return True
    surveyed, present = state.snapshot.files.get(path), state.index.scanner.look(path)
    return surveyed is not None and present is not None and surveyed.version == present.version
