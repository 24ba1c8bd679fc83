"""Shows what an upgrade does and what it leaves to the user, and whether one is due."""

from collections.abc import Iterator

from hermit.model.fields.field_types import Json
from hermit.model.schedules.routine import Routine
from hermit.model.settings.pack import Pack
from hermit.model.text import counted, one_line
from hermit.packs import sources
from hermit.packs.installing import origin_of
from hermit.setup.upgrade.upgrading import Upgrade, plan_upgrade
from hermit.shipped_files.updates import UpdateAction, read_shipped
from hermit.shipped_files.view import shipment_lines, shipments_json
from hermit.store.home_version import is_newer
from hermit.store.installed_packs import manifests
from hermit.store.layout import classify_path
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.views.findings import Finding, ok, warning
from hermit.views.overview import Overview


def newer_packs(state: HomeState) -> list[Json]:
    """Return the installed built-in packs of which this Hermit has a later version."""
    rows: list[Json] = []
    for name, pack in manifests(state).items():
        is_built_in = name in sources.built_in_names() and origin_of(state, name)[1].source == name
        if is_built_in and isinstance(pack, Pack):
            available = sources.fetch(name).manifest.version
            if is_newer(available, pack.version):
                rows.append({"name": name, "installed": pack.version, "available": available})
    return rows


def _new_routines(plan: Upgrade) -> list[Json]:
    rows: list[Json] = []
    for each in plan.file_updates:
        record = each.fate is UpdateAction.ADDED and read_shipped(each.path, each.data or b"")
        if isinstance(record, Routine):
            name, wakes = classify_path(each.path).name, not (record.report or record.run)
            rows.append({"name": name, "can_wake_a_model": wakes})
    return rows


def upgrade_json(plan: Upgrade, packs: list[Json], *, dry_run: bool) -> Json:
    return {
        "dry_run": dry_run,
        "due": plan.is_due,
        "from": {"version": plan.old.version, "format": plan.old.format},
        "to": {"version": plan.new.version, "format": plan.new.format},
        "migrations": [{"format": each.format, "about": each.about} for each in plan.migrations],
        "migrated": list(plan.migrated),
        "schemas": list(plan.schemas),
        "files": shipments_json(plan.file_updates),
        "routines": _new_routines(plan),
        "packs": packs,
    }


def upgrade_lines(plan: Upgrade, packs: list[Json], *, dry_run: bool) -> list[str]:
    lines = [f"  format {each.format}: {each.about}" for each in plan.migrations]
    if plan.migrated:
        lines.append(f"  migrated {counted(len(plan.migrated), 'file')}")
    if plan.schemas:
        lines.append(f"  {UpdateAction.UPDATED:<9}{counted(len(plan.schemas), 'file')} in schemas/")
    lines += shipment_lines(plan.file_updates)
    lines += _routine_lines(_new_routines(plan))
    for pack in packs:
        versions = (
            f"The pack {pack['name']} is at {pack['installed']}, and {pack['available']} is here"
        )
        lines.append(one_line(f"{versions}: hermit pack.update {pack['name']}"))
    if not plan.is_due:
        return [*lines, f"The home is up to date with Hermit {plan.new.version}."]
    if dry_run:
        return [*lines, f"Nothing was changed. `hermit upgrade` does this, for {plan.new.version}."]
    conflicts = sum(each.fate is UpdateAction.CONFLICT for each in plan.file_updates)
    left = f" {counted(conflicts, 'conflict')}: see above." if conflicts else ""
    return [*lines, f"Upgraded the home to Hermit {plan.new.version}.{left}"]


def _routine_lines(routines: list[Json]) -> list[str]:
    if not routines:
        return []
    lines = [f"New routines, switched on: {', '.join(each['name'] for each in routines)}."]
    if waking := [each["name"] for each in routines if each["can_wake_a_model"]]:
        lines.append(f"These can wake a model, which costs money: {', '.join(waking)}.")
    return [*lines, "To switch one off: hermit routine.disable NAME"]


def findings(overview: Overview) -> Iterator[Finding]:
    """Yield the doctor's finding on whether the home needs `hermit upgrade`."""
    plan = plan_upgrade(Draft(overview.state))
    if plan.is_behind:
        cause = f"the home's files are of an earlier Hermit than this {plan.new.version}"
        yield warning("upgrade", cause, "hermit upgrade")
    else:
        yield ok("upgrade", f"the home is of this version, {plan.new.version}")
