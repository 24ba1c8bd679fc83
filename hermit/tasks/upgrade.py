"""Defines `hermit upgrade`, which moves a home to the installed version."""

from invoke.context import Context

from hermit.tasks.cli.command import command, print_json, print_lines, reading


@command(dry_run="Show what would change, and change nothing.")
def upgrade(c: Context, dry_run: bool = False, json: bool = False) -> None:
    """Bring the home's schemas and templates up to this version. Your changes to them stay."""
    from hermit.setup.upgrade import upgrading
    from hermit.setup.upgrade.view import newer_packs, upgrade_json, upgrade_lines
    from hermit.store.transaction.draft import Draft

    with reading() as state:
        packs = newer_packs(state)
        plan = upgrading.plan_upgrade(Draft(state)) if dry_run else upgrading.upgrade(state.home)
    if json:
        print_json(upgrade_json(plan, packs, dry_run=dry_run))
    else:
        print_lines(upgrade_lines(plan, packs, dry_run=dry_run))
