"""Upgrades a home to the installed version of Hermit, in one commit."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import hermit
from hermit.actions.commands import as_operator, require_operator
from hermit.actions.intake import intake
from hermit.actions.pauses import write_home_record
from hermit.model.cards.events import OPERATOR, WATCHER, EventType
from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.home_names import NESTED_NAMES
from hermit.model.settings.config import HomeRecord
from hermit.proposals.applying import commit_save, write_target
from hermit.setup.hatch import starter_files
from hermit.setup.upgrade import migrations
from hermit.setup.upgrade.migrations import Migration
from hermit.setup.upgrade.schema_update import stale_schemas, write_schemas
from hermit.setup.upgrade.template_update import Templates, plan_templates, templates_of
from hermit.shipped_files import updates
from hermit.shipped_files.updates import FileUpdate
from hermit.store.home import Home
from hermit.store.home_version import require_known
from hermit.store.layout import HOME_RECORD, FileRole, classify_path
from hermit.store.transaction.draft import Draft


@record
class Upgrade:
    """The plan of an upgrade: everything that it would change in the home."""

    old: HomeRecord
    new: HomeRecord
    migrations: list[Migration]
    migrated: dict[str, bytes | None]  # new content by path; None deletes the file
    templates: Templates
    file_updates: list[FileUpdate]  # what happens to each changed starter file
    schemas: dict[str, bytes]
    keep_files: list[str]  # the `.gitkeep` files of the folders that are new

    @property
    def is_behind(self) -> bool:
        """Return whether the home's files are from an earlier version of Hermit.

        Stale schemas do not count, since they can have other causes.
        """
        return self.old != self.new or not self.templates.has_copies

    @property
    def is_due(self) -> bool:
        """Return whether the upgrade would change anything."""
        return self.is_behind or bool(self.schemas or self.keep_files)


def plan_upgrade(draft: Draft) -> Upgrade:
    """Return what an upgrade would change, and write nothing."""
    require_known(draft.home.root)
    old = draft.state.home_record
    due = migrations.due(old.format)
    migrated = migrations.changes(draft, due)
    templates = templates_of(draft)
    return Upgrade(
        old=old,
        new=replace(old, format=due[-1].format if due else old.format, version=hermit.__version__),
        migrations=due,
        migrated=migrated,
        templates=templates,
        file_updates=plan_templates(draft, templates, migrated),
        schemas=stale_schemas(draft.home),
        keep_files=[path for path in starter_files.KEEPS if not (draft.home.root / path).exists()],
    )


def upgrade(home: Home) -> Upgrade:
    require_operator()
    require_known(home.root)
    as_operator(home, _take_saves_to_migrate)
    return as_operator(home, _upgrade)


def _take_saves_to_migrate(draft: Draft) -> None:
    """Commit the settled saves, if a migration is due.

    This needs a transaction of its own, since taking a card's save may rewrite or move the card.
    """
    if migrations.due(draft.state.home_record.format):
        intake.take_settled(draft)


def _upgrade(draft: Draft) -> Upgrade:
    plan = plan_upgrade(draft)
    if not plan.is_due:
        return plan
    if plan.migrations and (intake.pending(draft.state) or draft.replacements()):
        raise Refusal("a file was just changed, and has not settled; try again in a few seconds")
    draft.seal()
    files = plan.migrated | {each.path: each.data for each in plan.file_updates if each.is_written}
    for path in (HOME_RECORD, *files):
        _commit_hand_edit(draft, path)
    for path, data in (files | dict.fromkeys(plan.keep_files, b"")).items():
        write_target(draft, path, data)
    updates.keep_copies(draft, starter_files.OWNER, plan.templates.after)
    write_schemas(draft, plan.schemas)
    write_home_record(draft, plan.new)
    # Recorded as the watcher's commit, so that `board.undo` skips it.
    draft.note("upgraded", "home", WATCHER, f"to {plan.new.version}")
    if draft.home.root.name in NESTED_NAMES:
        draft.afterwards.append(partial(_renew_projects_tasks, draft.home.root.parent, plan))
    return plan


def _commit_hand_edit(draft: Draft, path: str) -> None:
    """Commit the user's edit of a file, even of one that the watcher ignores, such as tasks.py."""
    if classify_path(path).role not in (FileRole.STRAY, FileRole.IGNORED):
        commit_save(draft, path)
        return
    head, file = draft.state.snapshot.head.commit, draft.on_disk(path)
    if head and file and draft.home.git.tree(head, [path]).get(path) != file.version:
        draft.keep(path)
        draft.note(EventType.EDITED, path, OPERATOR)
        draft.seal()


def _renew_projects_tasks(project: Path, plan: Upgrade) -> None:
    """Update the tasks.py that hatch put beside the home, if the user has not changed it.

    No repository tracks that file, so an edit to it could not be recovered.
    """
    file, name = project / starter_files.TASKS_FILE, starter_files.TASKS_FILE
    old, new = plan.templates.before.get(name), plan.templates.after.get(name)
    if new and new != old and file.is_file() and file.read_bytes() == old:
        file.write_bytes(new)
