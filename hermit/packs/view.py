"""Shows what installing a pack would do, the list of packs, and their doctor findings."""

from collections.abc import Iterator

from hermit.model.cards.powers import power_lines
from hermit.model.cards.template import Template
from hermit.model.errors import Problem, Unreadable
from hermit.model.fields.field_types import Json, to_json
from hermit.model.flows.flow import Flow
from hermit.model.settings.guard_rules import ALLOWING, DENYING
from hermit.model.settings.pack import MANIFEST, Pack
from hermit.model.settings.profile import Profile
from hermit.model.text import escape_invisible, one_line
from hermit.packs import checking, sources
from hermit.packs.installing import InstallPlan, origin_of
from hermit.shipped_files.updates import UpdateAction, read_shipped
from hermit.shipped_files.view import shipment_lines
from hermit.store.installed_packs import manifest_path, manifests
from hermit.store.scan.home_state import HomeState
from hermit.views.findings import Finding, fault, ok
from hermit.views.overview import Overview

_TIMING = ("schedule", "every", "enabled")
_PROSE = ("description", "instructions")


def plan_lines(pack: Pack, plan: InstallPlan) -> list[str]:
    """Describe an install: each file that changes, what it can run, and the guard rules."""
    lines = [one_line(f"{pack.name} {pack.version}: {pack.description}")]
    for update in sorted(plan.shipments, key=lambda each: each.fate is UpdateAction.CONFLICT):
        lines += shipment_lines([update])
        if update.data and update.fate not in (UpdateAction.KEPT, UpdateAction.CONFLICT):
            lines += (f"             {x}" for x in _powers(read_shipped(update.path, update.data)))
    in_force = _rules(_manifest_afterwards(plan))
    lines += (f"  For every agent, {rule}" for rule in in_force)
    lacking = (rule for rule in _rules(pack) if rule not in in_force)
    lines += (f"  Not in force, since your {MANIFEST} lacks it, {rule}" for rule in lacking)
    if any(each.path.endswith(".py") for each in plan.shipments):
        lines.append("  Its commands are Python, which runs as you, outside the sandbox.")
    return lines


def disabled_lines(state: HomeState, plan: InstallPlan) -> list[str]:
    """List the routines and watches that were kept but disabled when a pack was removed."""
    kept = {each.path for each in plan.shipments if each.fate is UpdateAction.KEPT}
    return [
        f"  Your {kind} {each.name} is disabled: `hermit {kind}.enable {each.name}` starts it."
        for kind, saved in (("routine", state.routines), ("watch", state.watches))
        for each in saved.values()
        if each.file.path in kept and each.record and not each.record.enabled
    ]


def _manifest_afterwards(plan: InstallPlan) -> object:
    try:
        return read_shipped(manifest_path(plan.name), plan.manifest or b"")
    except Unreadable:
        return None  # the board lists it as a problem


def _rules(pack: object) -> list[str]:
    rules = pack.guard_rules if isinstance(pack, Pack) else ()
    entries = (entry for rule in rules for entry in sorted(rule.entries((*DENYING, *ALLOWING))))
    return [escape_invisible(f"{verb}: {value}") for verb, value in entries]


def _powers(record: object) -> list[str]:
    """Return what a routine, a watch or a flow's steps run, or every setting of a profile."""
    if isinstance(record, Flow):
        return _flow_powers(record)
    if isinstance(record, Template):
        timing = {name: str(value) for name, value in to_json(record).items() if name in _TIMING}
        return power_lines(timing | record.powers)
    values = to_json(record) if isinstance(record, Profile) else {}
    return power_lines({name: str(value) for name, value in values.items() if name not in _PROSE})


def _flow_powers(flow: Flow) -> list[str]:
    """Return each step's powers, after the parameters' defaults, which its commands may get."""
    defaults = {f"default of {name}": p.default for name, p in flow.params.items() if p.default}
    lines = power_lines(defaults)
    for name, card in flow.cards().items():
        lines += [f"step {name}", *(f"  {line}" for line in power_lines(card.powers))]
    return lines


def pack_rows(state: HomeState) -> list[Json]:
    """Return a row of JSON for each installed pack, then for each other built-in pack."""
    installed = manifests(state)
    others = (
        sources.fetch(name).manifest for name in sources.built_in_names() if name not in installed
    )
    return [
        *(_row(name, pack, origin_of(state, name)[1].source) for name, pack in installed.items()),
        *(_row(pack.name, pack, None) for pack in others),
    ]


def _row(name: str, pack: Pack | Problem, source: str | None) -> Json:
    return {
        "name": name,
        "installed": source is not None,
        "source": source or name,
        "version": pack.version if isinstance(pack, Pack) else None,
        "description": pack.description if isinstance(pack, Pack) else str(pack),
    }


def findings(overview: Overview) -> Iterator[Finding]:
    """Yield the doctor's findings for each installed pack.

    A pack whose manifest cannot be read is left out, since it is among the board's problems.
    """
    home = overview.state.home
    for pack in manifests(overview.state).values():
        if isinstance(pack, Pack):
            missing = list(checking.lacks(home, pack))
            yield from (fault("packs", f"{pack.name}: {cause}", fix) for cause, fix in missing)
            for passed, output in [] if missing else checking.run_checks(home, pack):
                message = f"{pack.name}: {output}"
                yield ok("packs", message) if passed else fault("packs", message, "mend that")
