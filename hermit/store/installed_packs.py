"""The packs in `state/packs/`."""

from pathlib import Path

from hermit.model.errors import Problem, Refusal
from hermit.model.guard_rules import GuardRule
from hermit.model.pack import MANIFEST, NAME, Pack
from hermit.store.layout import PACKS
from hermit.store.survey import Survey


def pack_names(root: Path) -> list[str]:
    folders = (file.parent for file in root.glob(f"{PACKS}/*/{MANIFEST}"))
    return sorted(folder.name for folder in folders if NAME.fullmatch(folder.name))


def manifest_path(name: str) -> str:
    return f"{PACKS}/{name}/{MANIFEST}"


def manifests(survey: Survey) -> dict[str, Pack | Problem]:
    found: dict[str, Pack | Problem] = {}
    for name in pack_names(survey.home.root):
        if file := survey.index.scanner.look(manifest_path(name)):
            found[name] = survey.index.read(Pack, file, None)
    return found


def problems_in_packs(survey: Survey) -> list[Problem]:
    return [each for each in manifests(survey).values() if isinstance(each, Problem)]


def rules_of_packs(survey: Survey) -> tuple[GuardRule, ...]:
    """Raises `Refusal` for one that cannot be read, since its rules would not hold."""
    rules: list[GuardRule] = []
    for pack in manifests(survey).values():
        if isinstance(pack, Problem):
            raise Refusal(str(pack))
        rules += pack.guard_rules
    return tuple(rules)
