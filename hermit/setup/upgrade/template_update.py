"""Bringing the files that a home was hatched with up to this version's."""

from hermit.model.fields.records import record
from hermit.model.settings.profile import AGENT_KINDS, DEFAULT_AGENT
from hermit.setup.hatch import starter_files
from hermit.shipped_files import updates
from hermit.shipped_files.updates import FileUpdate, UpdateAction
from hermit.store.layout import PROFILES, FileRole, place_of
from hermit.store.transaction.draft import Draft

_NAMED = (FileRole.CONFIG, FileRole.PROFILE, FileRole.ROUTINE)


@record
class Templates:
    before: dict[str, bytes]  # as the home got them
    after: dict[str, bytes]
    has_copies: bool  # of `after`, in state/shipped/


def templates_of(draft: Draft) -> Templates:
    """Return the templates that the home has copies of, and this version's.

    If the user has deleted the copies, each of their files counts as their own, and is kept.
    """
    copies = updates.shipped_before(draft, starter_files.OWNER)
    after = _successors(copies)
    return Templates(before=copies, after=after, has_copies=copies == after)


def _successors(before: dict[str, bytes]) -> dict[str, bytes]:
    """What hatch writes only for some homes is renewed only where it did."""
    chosen = (kind for kind in AGENT_KINDS if f"{PROFILES}/{kind}.yaml" in before)
    agent = next((kind for kind in chosen if kind is not DEFAULT_AGENT), DEFAULT_AGENT)
    coder = agent if starter_files.CODER_FILE in before else None
    beside = {
        path: data for path, data in starter_files.templates_beside().items() if path in before
    }
    return starter_files.templates(agent, coder=coder) | beside


def plan_templates(
    draft: Draft, templates: Templates, migrated: dict[str, bytes | None]
) -> list[FileUpdate]:
    """Nothing is written. A file in `migrated` is merged as it is there."""
    before, after = templates.before, templates.after
    shipments = []
    for path in sorted({*before, *after}):
        if before.get(path) == after.get(path):
            continue
        if _is_the_users(draft, path, is_new=path not in before):
            shipments.append(FileUpdate(path, UpdateAction.KEPT, None))
            continue
        content = draft.content(path)
        mine = migrated.get(path, content.data if content else None)
        if shipment := updates.shipment_of(path, before.get(path), mine, after.get(path)):
            shipments.append(shipment)
    return shipments


def _is_the_users(draft: Draft, path: str, *, is_new: bool) -> bool:
    """Whether it is a link or the like, goes by another spelling, or was deleted before it came."""
    state = draft.state
    folder = (draft.home.root / path).parent
    if folder.resolve() != folder:
        return True
    # A survey lists no hidden file. Listed, it is replaced as any other is: only if it still
    # holds what was read.
    if file := state.index.scanner.look(path):
        state.snapshot.files.setdefault(path, file)
        return bool(file.fault)
    if not is_new:
        return False
    if place_of(path).role in _NAMED and place_of(path) in map(place_of, state.snapshot.files):
        return True
    head = state.snapshot.head.commit
    return bool(head and state.index.history.latest_change(head, path))
