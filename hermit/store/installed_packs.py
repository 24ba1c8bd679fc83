"""Reads the packs that are installed in `state/packs/`."""

from pathlib import Path

from hermit.model.errors import Problem, Refusal
from hermit.model.rules.why import SEE_PULLED
from hermit.model.settings.guard_rules import GuardRule
from hermit.model.settings.pack import MANIFEST, NAME, Pack
from hermit.store.git.pulled_commits import ledger
from hermit.store.home import Home
from hermit.store.layout import PACKS
from hermit.store.scan.files import File
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.journal import last_seen
from hermit.store.transaction.transaction import read_home


def pack_names(root: Path) -> list[str]:
    """Return the names of the installed packs, sorted."""
    folders = (file.parent for file in root.glob(f"{PACKS}/*/{MANIFEST}"))
    return sorted(folder.name for folder in folders if NAME.fullmatch(folder.name))


def manifest_path(name: str) -> str:
    """Return the path in the home of a pack's manifest."""
    return f"{PACKS}/{name}/{MANIFEST}"


def manifests(state: HomeState) -> dict[str, Pack | Problem]:
    """Return each pack's manifest or its problem, by name.

    Where a pulled manifest waits for approval, the earlier version is returned.
    """
    found: dict[str, Pack | Problem] = {}
    unapproved = state.unapproved
    for name in sorted({*pack_names(state.home.root), *unapproved.names_under(PACKS)}):
        path = manifest_path(name)
        file = state.index.scanner.read_file(path)
        if (earlier := unapproved.waiting.get(path)) is not None:
            file = File.in_history(path, earlier) if earlier else None
        if file:
            found[name] = state.index.read(Pack, file, None)
    return found


def require_approved(root: Path, name: str) -> None:
    """Refuse to use a pack while a pulled change to it waits for approval."""
    home = Home.at(root)
    if not ledger(home) and last_seen(home) == home.git.head().commit:
        return  # which saves scanning the home
    with Index(home) as index:
        if name in read_home(index).unapproved.names_under(PACKS):
            raise Refusal(f"a pull has changed the pack {name}; first see `{SEE_PULLED}`")


def problems_in_packs(state: HomeState) -> list[Problem]:
    """Return the problems of the manifests that cannot be read."""
    return [each for each in manifests(state).values() if isinstance(each, Problem)]


def rules_of_packs(state: HomeState) -> tuple[GuardRule, ...]:
    """Return the guard rules of all packs.

    An unreadable manifest raises `Refusal`, since its rules would not be enforced.
    """
    rules: list[GuardRule] = []
    for pack in manifests(state).values():
        if isinstance(pack, Problem):
            raise Refusal(str(pack))
        rules += pack.guard_rules
    return tuple(rules)
