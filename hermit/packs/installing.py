"""Adds, updates and removes a pack. Each is one commit, and keeps what the user changed."""

from collections.abc import Mapping

from hermit.actions import named_files
from hermit.model.cards.events import OPERATOR
from hermit.model.errors import Problem, Refusal
from hermit.model.fields.records import record
from hermit.model.ids import resolve
from hermit.model.settings.pack import Origin
from hermit.packs.sources import PackFiles
from hermit.proposals.applying import write_target
from hermit.proposals.edits import FileEdit, current_content, diff_lines
from hermit.shipped_files import updates
from hermit.shipped_files.updates import FileUpdate, UpdateAction
from hermit.store.installed_packs import manifest_path, pack_names
from hermit.store.layout import PACKS, FileRole, classify_path
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.rendering import render

_NAMED = (FileRole.PROFILE, FileRole.ROUTINE, FileRole.WATCH, FileRole.FLOW)


@record
class InstallPlan:
    """The changes to a home's files that would install, update or remove one pack."""

    name: str
    shipments: list[FileUpdate]
    files: Mapping[str, bytes]  # that the pack owns afterwards
    origin: Origin | None  # None once it is removed
    manifest: bytes | None = None  # as it is afterwards, with the user's changes


def origin_of(state: HomeState, typed: str) -> tuple[str, Origin]:
    """Return the name of the installed pack that `typed` matches, and where it came from."""
    name = resolve(typed.lower(), pack_names(state.home.root), "installed pack", "pack.list")
    file = state.index.scanner.read_file(_origin_path(name))
    origin = state.index.read(Origin, file, None) if file else None
    if isinstance(origin, Problem):
        raise Refusal(str(origin))
    return name, origin or Origin(source=name)


def plan_install(draft: Draft, bundle: PackFiles) -> InstallPlan:
    """Work out how installing or updating a pack would change the home, writing nothing.

    A file that the home already had under one of the pack's names stays the user's own.
    """
    name = bundle.manifest.name
    before = updates.shipped_before(draft, _owner(name))
    if _origin_path(name) in bundle.files:
        raise Refusal("origin.yaml is Hermit's own; remove it from the pack")
    not_ours = [path for path in bundle.files if path not in before and _is_taken(draft, path)]
    not_ours = [path for path in not_ours if not path.startswith(PACKS)]
    files = {path: data for path, data in bundle.files.items() if path not in not_ours}
    shipments = [
        _left_over(each, files[each.path]) if each.path not in before else each
        for each in updates.plan_updates(draft, before, files)
    ]
    is_installed = name in pack_names(draft.home.root)
    already_reported = origin_of(draft.state, name)[1].not_ours if is_installed else ()
    shipments += [
        FileUpdate(path, UpdateAction.KEPT, None)
        for path in not_ours
        if path not in already_reported
    ]
    origin = Origin(source=bundle.source, not_ours=tuple(not_ours))
    shipped = {each.path: each.data for each in shipments}
    manifest = shipped.get(manifest_path(name), current_content(draft, manifest_path(name)))
    return InstallPlan(
        name=name, shipments=shipments, files=files, origin=origin, manifest=manifest
    )


def _left_over(update: FileUpdate, new: bytes) -> FileUpdate:
    """Report a file that differs from a newly installed one as a conflict, with the diff.

    A file that the user changed outlasts its pack's removal, so it may be far older than the new
    one.
    """
    if update.fate is not UpdateAction.KEPT:
        return update
    missed = "".join(diff_lines(FileEdit(update.path, update.data, new)))
    return update._replace(fate=UpdateAction.CONFLICT, missed=missed)


def _is_taken(draft: Draft, path: str) -> bool:
    """Return whether the home has this file, even under another spelling such as `Coder.yml`."""
    if classify_path(path).role in _NAMED:
        return (
            named_files.file_named(draft, path.rpartition("/")[0], classify_path(path).name)
            is not None
        )
    return (draft.home.root / path).exists()


def plan_removal(draft: Draft, name: str) -> InstallPlan:
    """Work out how removing a pack would change the home, writing nothing.

    The manifest is removed even if the user changed it, or the pack would stay installed. The git
    history still has it.
    """
    before = updates.shipped_before(draft, _owner(name))
    manifest = manifest_path(name)
    others = [each for each in updates.plan_updates(draft, before, {}) if each.path != manifest]
    return InstallPlan(
        name=name,
        shipments=[FileUpdate(manifest, UpdateAction.REMOVED, None), *others],
        files={},
        origin=None,
    )


def carry_out(draft: Draft, plan: InstallPlan, text: str) -> None:
    """Write a plan's changes to the draft, with `text` as the commit's note."""
    origin = render(plan.origin) if plan.origin else None
    has_files = updates.shipped_before(draft, _owner(plan.name)) == plan.files
    if (
        has_files
        and not plan.shipments
        and current_content(draft, _origin_path(plan.name)) == origin
    ):
        return
    updates.ship(draft, _owner(plan.name), plan.shipments, plan.files)
    write_target(draft, _origin_path(plan.name), origin)
    draft.note("installed" if plan.origin else "removed", f"{PACKS}/{plan.name}", OPERATOR, text)
    if plan.origin is None:
        _disable_what_stays(draft, plan)


def _disable_what_stays(draft: Draft, plan: InstallPlan) -> None:
    """Disable the routines and watches that a removed pack leaves behind.

    They stay because the user changed them, but the commands that they run are gone.
    """
    kept = {each.path for each in plan.shipments if each.fate is UpdateAction.KEPT}
    for routine in draft.state.routines.values():
        if routine.file.path in kept and routine.record:
            named_files.set_enabled(draft, routine, False)
    for watch in draft.state.watches.values():
        if watch.file.path in kept and watch.record:
            named_files.set_enabled(draft, watch, False)


def _owner(name: str) -> str:
    return f"pack-{name}"


def _origin_path(name: str) -> str:
    return f"{PACKS}/{name}/origin.yaml"
